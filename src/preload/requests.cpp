#include "preload/requests.hpp"

#include <mutex>
#include <unordered_map>
#include <vector>

#include "mpi/status.hpp"
#include "preload/entry.hpp"

namespace allfold::preload {
namespace {

struct Tracked {
  Function function;
  std::unique_ptr<mpi::PendingReduction> reduction;
  bool is_persistent;
  bool is_running;
};

using Table = std::unordered_map<MPI_Request, Tracked>;

constinit std::mutex table_mutex;

Table& table() {
  // Never destroyed: a program may call MPI from an exit handler.
  static auto* const instance = new Table;
  return *instance;
}

bool is_complete(MPI_Request request) {
  int flag = 0;
  PMPI_Request_get_status(request, &flag, MPI_STATUS_IGNORE);
  return flag != 0;
}

/// Ours among the requests of one call. They are out of the table meanwhile: once MPI has freed a
/// request, another thread may get the same handle.
class Claim {
 public:
  struct Item {
    int index;
    Table::node_type entry;
  };

  Claim() = default;
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;

  /// Takes all or, if it throws, none.
  void take(int count, FunctionRef<MPI_Request(int)> request_at) {
    const std::scoped_lock lock{table_mutex};
    items.reserve(std::min<std::size_t>(std::max(count, 0), table().size()));
    for (int index = 0; index < count; ++index) {
      const auto found = table().find(request_at(index));
      if (found != table().end())
        items.emplace_back(Item{index, {}}).entry = table().extract(found);
    }
  }

  ~Claim() {
    if (items.empty()) return;
    const std::scoped_lock lock{table_mutex};
    for (Item& item : items) table().insert(std::move(item.entry));
  }

  std::vector<Item> items;
};

/// The communicator may be gone by now, so an error goes where those of no communicator go.
template <class Step>
int guarded(const Tracked& tracked, const Step& step) {
  try {
    step(*tracked.reduction);
    return MPI_SUCCESS;
  } catch (...) {
    return raise_current_error(name_of(tracked.function), MPI_COMM_NULL);
  }
}

int finish(Tracked& tracked) {
  tracked.is_running = false;
  --running_requests;
  return guarded(tracked, [](auto& reduction) { reduction.write_result(); });
}

int start_all(Claim& claim, FunctionRef<int()> native) {
  for (const auto& [index, entry] : claim.items) {
    if (entry.mapped().is_running) continue;  // MPI will refuse it.
    const int status = guarded(entry.mapped(), [](auto& reduction) { reduction.read_input(); });
    if (status != MPI_SUCCESS) return status;
  }
  const int status = native();
  for (const auto& [index, entry] : claim.items) {
    if (status == MPI_SUCCESS && !std::exchange(entry.mapped().is_running, true))
      ++running_requests;
  }
  return status;
}

}  // namespace

MPI_Request track(Function function, std::unique_ptr<mpi::PendingReduction> reduction,
                  const MPI_Info* info) {
  const bool is_persistent = info != nullptr;
  MPI_Request request = is_persistent ? reduction->make_persistent(*info) : reduction->start();
  // Requests that are complete from the start may all share one handle.
  if (!is_persistent && is_complete(request)) {
    reduction->write_result();
    return request;
  }
  const std::scoped_lock lock{table_mutex};
  // If the table cannot grow, the reduction must leak: MPI still uses its memory.
  mpi::PendingReduction* const in_use = reduction.release();
  Tracked& entry = table()[request];
  entry = {function, std::unique_ptr<mpi::PendingReduction>{in_use}, is_persistent, !is_persistent};
  ++tracked_requests;
  if (!is_persistent) ++running_requests;
  return request;
}

void forget_requests() {
  const std::scoped_lock lock{table_mutex};
  // Their handles went with MPI, and must not be freed again.
  for (auto& [request, tracked] : table()) std::ignore = tracked.reduction.release();
  table().clear();
  tracked_requests = running_requests = 0;
}

int use_tracked_requests(Use use, int count, FunctionRef<MPI_Request(int)> request_at,
                         FunctionRef<int()> native) {
  Claim claim;
  try {
    claim.take(count, request_at);
  } catch (...) {
    return raise_current_error("MPI_Wait or another call on requests", MPI_COMM_NULL);
  }
  if (use == Use::start) return start_all(claim, native);
  const bool frees_too_soon = use == Use::free && !claim.items.empty() &&
                              claim.items[0].entry.mapped().is_running &&
                              !is_complete(claim.items[0].entry.key());
  int status = native();
  for (auto& [index, entry] : claim.items) {
    Tracked& tracked = entry.mapped();
    const bool is_freed = request_at(index) != entry.key();
    const bool keeps_handle = tracked.is_persistent || use == Use::inspect;
    if (is_freed && frees_too_soon) {
      // That is erroneous, but MPI let it pass and still uses our memory.
      std::ignore = tracked.reduction.release();
      --running_requests;
    } else if (tracked.is_running && (is_freed || (keeps_handle && is_complete(entry.key())))) {
      const int own_status = finish(tracked);
      if (status == MPI_SUCCESS) status = own_status;
    }
    if (is_freed || !(tracked.is_persistent || tracked.is_running)) {
      entry = {};
      --tracked_requests;
    }
  }
  return status;
}

}  // namespace allfold::preload
