#include "mpi/communicator_state.hpp"

#include <algorithm>
#include <array>
#include <atomic>

#include "core/settings.hpp"
#include "mpi/diagnosis/settings_vote.hpp"
#include "mpi/cached_handle.hpp"
#include "mpi/handle_hash.hpp"
#include "mpi/status.hpp"
#include "mpi/topology.hpp"

namespace allfold::mpi {
namespace {

/// Setting up costs about as much as serving this much data saves.
constexpr Bytes set_up_cost{4 << 20};
/// What any call counts as, however small: a communicator that is used often will be used again.
constexpr Bytes call_credit{128 << 10};

/// Spares most calls the attribute look-up. An entry is cleared when its communicator is freed, so
/// a reused handle never finds it, and it is never evicted, so threads need no lock.
struct Shortcut {
  std::atomic<CommunicatorState*> state;
  std::atomic<MPI_Comm> comm;
};

constexpr int shortcut_bits = 8;
constinit std::array<Shortcut, 1 << shortcut_bits> shortcuts{};

Shortcut& shortcut_for(MPI_Comm comm) { return shortcuts[hash_handle<shortcut_bits>(comm)]; }

int delete_state(MPI_Comm /*comm*/, int /*key*/, void* value, void* /*extra*/) {
  const std::unique_ptr<CommunicatorState> state{static_cast<CommunicatorState*>(value)};
  Shortcut& shortcut = shortcut_for(state->handle());
  if (shortcut.state == state.get()) {
    shortcut.comm = MPI_Comm{};
    shortcut.state = nullptr;
  }
  return MPI_SUCCESS;
}

int state_key() {
  static constinit CachedHandle<int> key;
  return key.get([] {
    int created = MPI_KEYVAL_INVALID;
    check(PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, delete_state, &created, nullptr));
    return created;
  });
}

[[gnu::noinline]] CommunicatorState& find_or_attach(MPI_Comm comm) {
  if (comm == MPI_COMM_NULL || comm == MPI_Comm{}) {
    fail(ErrorCode::invalid_communicator, "the communicator is null");
  }
  if (comm == MPI_COMM_WORLD || comm == MPI_COMM_SELF) require_world();
  CommunicatorState* state = nullptr;
  int found = 0;
  check(PMPI_Comm_get_attr(comm, state_key(), static_cast<void*>(&state), &found));
  if (found == 0) {
    auto created = std::make_unique<CommunicatorState>(comm);
    check(PMPI_Comm_set_attr(comm, state_key(), created.get()));
    state = created.release();
  }
  Shortcut& shortcut = shortcut_for(comm);
  CommunicatorState* vacant = nullptr;
  if (shortcut.state.compare_exchange_strong(vacant, state)) shortcut.comm = comm;
  return *state;
}

}  // namespace

CommunicatorState& CommunicatorState::of(MPI_Comm comm) {
  const Shortcut& shortcut = shortcut_for(comm);
  return comm != MPI_Comm{} && shortcut.comm == comm ? *shortcut.state : find_or_attach(comm);
}

void CommunicatorState::forget_all() {
  for (Shortcut& shortcut : shortcuts) {
    shortcut.comm = MPI_Comm{};
    shortcut.state = nullptr;
  }
}

CommunicatorState::CommunicatorState(MPI_Comm comm) : comm_{comm} {
  int is_inter = 0;
  check(PMPI_Comm_test_inter(comm, &is_inter));
  check(PMPI_Comm_rank(comm, &rank_));
  check(PMPI_Comm_size(comm, &size_));
  is_inter_ = is_inter != 0;
}

bool CommunicatorState::earns_set_up(Bytes size) {
  credit_ += std::clamp(size, call_credit, set_up_cost);
  return credit_ >= set_up_cost || comm_ == MPI_COMM_WORLD;
}

void CommunicatorState::connect() {
  diagnosis::require_same_settings(comm_);
  const auto wish = schedule::Override::named(settings().algorithm);
  const std::vector<int> nodes = find_nodes(comm_);
  network_ = std::make_unique<Network>(comm_, rank_, schedule::NodeMap{nodes}, wish);
  nodes_ = std::ranges::max(nodes) + 1;
  if (nodes_ < size_) node_ = SharedNode::connect(comm_, rank_, nodes);
  is_set_up_ = true;
}

}  // namespace allfold::mpi
