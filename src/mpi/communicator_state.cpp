#include "mpi/communicator_state.hpp"

#include <algorithm>

#include "core/settings.hpp"
#include "mpi/cached_handle.hpp"
#include "mpi/diagnosis/settings_vote.hpp"
#include "mpi/status.hpp"
#include "mpi/topology.hpp"
#include "mpi/tuning/sharing.hpp"

namespace allfold::mpi {
namespace {

int delete_state(MPI_Comm /*comm*/, int /*key*/, void* value, void* /*extra*/) {
  const std::unique_ptr<CommunicatorState> state{static_cast<CommunicatorState*>(value)};
  StateEntry& entry = state_entry_for(state->handle());
  if (entry.state == state.get()) {
    entry.comm = MPI_Comm{};
    entry.state = nullptr;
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
  StateEntry& entry = state_entry_for(comm);
  CommunicatorState* vacant = nullptr;
  if (entry.state.compare_exchange_strong(vacant, state)) entry.comm = comm;
  return *state;
}

}  // namespace

CommunicatorState& CommunicatorState::of(MPI_Comm comm) {
  CommunicatorState* state = known(comm);
  return state != nullptr ? *state : find_or_attach(comm);
}

void CommunicatorState::forget_all() {
  for (StateEntry& entry : state_entries) {
    entry.comm = MPI_Comm{};
    entry.state = nullptr;
  }
}

CommunicatorState::CommunicatorState(MPI_Comm comm) : comm_{comm} {
  int is_inter = 0;
  check(PMPI_Comm_test_inter(comm, &is_inter));
  check(PMPI_Comm_rank(comm, &rank_));
  check(PMPI_Comm_size(comm, &size_));
  is_inter_ = is_inter != 0;
  set_policy(compression::Policy::from(settings()));
}

void CommunicatorState::tune_with(std::shared_ptr<const schedule::Tuning> table) {
  if (!is_set_up_) connect(false);
  tuning_ = std::move(table);
  network_->tune_with(tuning_.get());
}

void CommunicatorState::connect(bool loads_table) {
  diagnosis::require_same_settings(comm_);
  const auto wish = schedule::Override::named(settings().algorithm);
  const std::vector<int> nodes = find_nodes(comm_);
  network_ = std::make_unique<Network>(comm_, rank_, schedule::NodeMap{nodes}, wish);
  nodes_ = std::ranges::max(nodes) + 1;
  if (loads_table && !wish.algorithm && !wish.is_flat) {
    tuning_ = tuning::table_for(comm_, nodes_);
    network_->tune_with(tuning_.get());
  }
  if (nodes_ < size_) node_ = SharedNode::connect(comm_, rank_, nodes);
  is_set_up_ = true;
}

}  // namespace allfold::mpi
