#include "mpi/team_pool.hpp"

#include <algorithm>
#include <list>
#include <mutex>

#include "mpi/cached_handle.hpp"
#include "mpi/status.hpp"
#include "mpi/tuning_table.hpp"

namespace allfold::mpi {
namespace {

constexpr std::size_t most_idle_teams = 8;

struct PooledTeam {
  PooledTeam() = default;
  PooledTeam(const PooledTeam&) = delete;
  PooledTeam& operator=(const PooledTeam&) = delete;
  ~PooledTeam() {
    if (group != MPI_GROUP_NULL) PMPI_Group_free(&group);
  }

  MPI_Group group = MPI_GROUP_NULL;
  std::unique_ptr<engine::Team> team;
};

/// A team moves between lists with its node, so giving it back takes no memory.
using Teams = std::list<PooledTeam>;

struct Pool {
  std::mutex mutex;
  Teams idle;  ///< The latest first.
  bool was_opened = false;
  bool is_open = false;
};

Pool& pool() {
  // Never destroyed: a program may call MPI from an exit handler.
  static auto* const instance = new Pool;
  return *instance;
}

constinit std::atomic<int> leases{0};

/// MPI_Finalize begins with the attributes of MPI_COMM_SELF. A session gives no such warning.
void open_pool() {
  const std::scoped_lock lock{pool().mutex};
  if (!world_is_running() || std::exchange(pool().was_opened, true)) return;
  const auto close = [](MPI_Comm, int, void*, void*) {
    is_finalizing = true;
    Teams ended;
    const std::scoped_lock closing{pool().mutex};
    pool().is_open = false;
    ended.swap(pool().idle);
    return int{MPI_SUCCESS};
  };
  int key = MPI_KEYVAL_INVALID;
  check(PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, close, &key, nullptr));
  check(PMPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr));
  pool().is_open = true;
}

struct Lease {
  Lease() { ++leases; }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() {
    --leases;
    engine::Team* team = held.empty() ? nullptr : held.front().team.get();
    if (team == nullptr || team->options.is_special || team->is_broken()) return;
    team->devices().reset();
    const std::scoped_lock lock{pool().mutex};
    Teams& idle = pool().idle;
    if (!pool().is_open) return;
    idle.splice(idle.begin(), held);
    // To close a link turns MPI's progress engine, which a free just before MPI_Finalize must not.
    if (idle.size() > most_idle_teams && idle.back().team->link() == nullptr)
      held.splice(held.begin(), idle, std::prev(idle.end()));
  }

  Teams held;  ///< At most one.
};

/// Of several that fit, every rank takes the one with the lowest id.
Teams take_idle_team(const Ranks& ranks) {
  Teams taken;
  const std::scoped_lock lock{pool().mutex};
  Teams& idle = pool().idle;
  if (idle.empty()) return taken;
  PooledTeam wanted;
  check(PMPI_Comm_group(ranks.handle(), &wanted.group));
  auto best = idle.end();
  for (auto entry = idle.begin(); entry != idle.end(); ++entry) {
    const engine::Team& team = *entry->team;
    if (team.ranks() != ranks.ranks() || team.rank() != ranks.rank() ||
        (best != idle.end() && best->team->id() < team.id())) {
      continue;
    }
    int likeness = MPI_UNEQUAL;
    check(PMPI_Group_compare(wanted.group, entry->group, &likeness));
    if (likeness == MPI_IDENT) best = entry;
  }
  if (best != idle.end()) taken.splice(taken.begin(), idle, best);
  while (idle.size() > most_idle_teams) idle.pop_back();
  return taken;
}

void create_team(const Ranks& ranks, Teams& held) {
  allocate_everywhere(ranks, [&] {
    open_pool();
    check(PMPI_Comm_group(ranks.handle(), &held.emplace_back().group));
  });
  auto team = engine::Team::connect(ranks);
  const schedule::Override& wish = team->options.wish;
  if (!wish.algorithm && !wish.is_flat)
    team->options.tuning = table_for(ranks.handle(), team->map().nodes());
  held.front().team = std::move(team);
}

}  // namespace

std::shared_ptr<engine::Team> lease_team(const Ranks& ranks, bool may_create) {
  std::shared_ptr<Lease> lease;
  try {
    lease = std::make_shared<Lease>();
    lease->held = take_idle_team(ranks);
  } catch (const std::bad_alloc&) {
    lease = nullptr;
  }
  const engine::Team* offer =
      lease && !lease->held.empty() ? lease->held.front().team.get() : nullptr;
  // A team is the same one, in the same state, if its id and its count of calls are.
  const std::int64_t mark =
      offer != nullptr ? static_cast<std::int64_t>(engine::mix(offer->id(), offer->calls()) | 1)
                       : 0;
  std::array<std::int64_t, 4> votes{mark, ~mark, may_create ? 1 : 0, lease ? 1 : 0};
  ranks.keep_lowest(votes);
  if (votes[3] == 0) throw engine::lack_of_memory();

  if (votes[0] == 0 || votes[0] != ~votes[1]) {
    lease->held.clear();  // It might never match again, and would hide those that do.
    if (votes[2] == 0) return nullptr;
    create_team(ranks, lease->held);
  }
  return {lease, lease->held.front().team.get()};
}

int leased_teams() { return leases; }

}  // namespace allfold::mpi
