#include "mpi/communicator_state.hpp"

#include <algorithm>

#include "core/settings.hpp"
#include "mpi/cached_handle.hpp"
#include "mpi/diagnosis/settings_vote.hpp"
#include "mpi/job.hpp"
#include "mpi/mpich_rules.hpp"
#include "mpi/status.hpp"
#include "mpi/team_pool.hpp"

namespace allfold::mpi {
namespace {

/// A communicator that this thread is freeing. Its delete callbacks may free others.
struct Freeing {
  explicit Freeing(MPI_Comm freed) : comm{freed}, outer{std::exchange(innermost, this)} {}
  Freeing(const Freeing&) = delete;
  Freeing& operator=(const Freeing&) = delete;
  ~Freeing() { innermost = outer; }

  static Freeing* of(MPI_Comm comm) {
    Freeing* found = innermost;
    while (found != nullptr && found->comm != comm) found = found->outer;
    return found;
  }

  static inline thread_local Freeing* innermost = nullptr;

  MPI_Comm comm;
  Freeing* outer;
  CommunicatorState* state = nullptr;
  std::unique_ptr<CommunicatorState> owned;  ///< Once MPI no longer holds `state`.
  bool has_deleted_attribute = false;
};

/// Gives whether the table had it.
bool evict(CommunicatorState* state, MPI_Comm comm) {
  StateEntry& entry = state_entry_for(comm);
  if (entry.state != state || !entry.comm.compare_exchange_strong(comm, MPI_Comm{})) return false;
  entry.state = nullptr;
  return true;
}

int delete_state(MPI_Comm comm, int /*key*/, void* value, void* /*extra*/) {
  std::unique_ptr<CommunicatorState> state{static_cast<CommunicatorState*>(value)};
  if (state) evict(state.get(), comm);
  if (Freeing* freeing = Freeing::of(comm)) {
    freeing->has_deleted_attribute = true;
    if (state) freeing->owned = std::move(state);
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

CommunicatorState* attached_state(MPI_Comm comm) {
  CommunicatorState* state = nullptr;
  int found = 0;
  check(PMPI_Comm_get_attr(comm, state_key(), static_cast<void*>(&state), &found));
  return found != 0 ? state : nullptr;
}

[[gnu::noinline]] CommunicatorState& find_or_attach(MPI_Comm comm) {
  if (comm == MPI_COMM_NULL || comm == MPI_Comm{}) {
    fail(ErrorCode::invalid_communicator, "the communicator is null");
  }
  if (comm == MPI_COMM_WORLD || comm == MPI_COMM_SELF) require_world();
  if (Freeing* freeing = Freeing::of(comm)) {
    if (freeing->state == nullptr)
      freeing->state = (freeing->owned = std::make_unique<CommunicatorState>(comm)).get();
    return *freeing->state;
  }
  CommunicatorState* state = attached_state(comm);
  if (state == nullptr) {
    auto created = std::make_unique<CommunicatorState>(comm);
    check(PMPI_Comm_set_attr(comm, state_key(), created.get()));
    state = created.release();
  }
  StateEntry& entry = state_entry_for(comm);
  CommunicatorState* vacant = nullptr;
  if (!entry.is_barred && entry.state.compare_exchange_strong(vacant, state)) entry.comm = comm;
  return *state;
}

}  // namespace

CommunicatorState& CommunicatorState::of(MPI_Comm comm) {
  CommunicatorState* state = known(comm);
  return state != nullptr ? *state : find_or_attach(comm);
}

CommunicatorState& CommunicatorState::verified(MPI_Comm comm) {
  CommunicatorState* cached = comm != MPI_COMM_WORLD ? known(comm) : nullptr;
  if (cached != nullptr && cached != attached_state(comm) && evict(cached, comm)) delete cached;
  return of(comm);
}

// MPICH puts the callbacks off until the last request on the communicator has ended. An attribute,
// even an empty one, shows whether it did.
int CommunicatorState::free(MPI_Comm comm, FunctionRef<int()> native) {
  CommunicatorState* state = attached_state(comm);
  if (is_mpich && state == nullptr) check(PMPI_Comm_set_attr(comm, state_key(), nullptr));
  Freeing freeing{comm};
  freeing.state = state;
  const int status = native();
  if (is_mpich && !freeing.has_deleted_attribute) state_entry_for(comm).is_barred = true;
  return status;
}

void CommunicatorState::forget_all() {
  for (StateEntry& entry : state_entries) {
    entry.comm = MPI_Comm{};
    entry.state = nullptr;
  }
}

CommunicatorState::CommunicatorState(MPI_Comm comm) : ranks_{comm} {
  int is_inter = 0;
  check(PMPI_Comm_test_inter(comm, &is_inter));
  if (is_inter == 0) return;
  check(PMPI_Comm_remote_size(comm, &remote_size_));
  may_recall_ = false;
}

engine::Route CommunicatorState::route_for(const engine::Signature& signature) {
  const bool may_wait = signature.timing != Timing::nonblocking;
  const bool has_bound = signature.tolerance.bound.has_value();
  if (!team_ && signature.client == engine::Client::library && size() > 1 && !is_inter() &&
      (may_wait || has_bound))
    set_up();
  if (team_) return team_->route_for(signature, ranks_);

  const engine::Route route = engine::plan(
      {size(), is_inter() ? Reason::intercommunicator : Reason::young_communicator}, signature);
  if (route.reason != Reason::young_communicator || !may_wait) return route;
  const bool is_earned =
      earns_set_up(signature) || has_bound || signature.timing == Timing::persistent;
  if (!is_earned && has_asked_the_pool_) return route;
  if (!try_to_set_up(is_earned)) return engine::plan({size(), Reason::no_resources}, signature);
  return team_ ? team_->route_for(signature, ranks_) : route;
}

void CommunicatorState::set_up() {
  diagnosis::require_same_settings(handle());
  team_ = lease_team(ranks_, true);
  recent_calls.clear();
}

bool CommunicatorState::try_to_set_up(bool may_create) {
  has_asked_the_pool_ = true;
  try {
    team_ = lease_team(ranks_, may_create);
  } catch (const engine::TeamLacksMemory&) {
    credit_ = {};
    return false;
  }
  if (team_) recent_calls.clear();
  return true;
}

void CommunicatorState::set_up_early() {
  constexpr int most_teams = 5;
  static constinit std::atomic<int> teams_made{0};
  reach_ = Reach::within_job;
  if (team_ || is_inter() || size() == 1) return;
  try_to_set_up(teams_made < most_teams);
  if (team_ && team_->calls() == 0 && teams_made < most_teams) ++teams_made;
}

void CommunicatorState::reconfigure(FunctionRef<void(engine::TeamOptions&)> change) {
  if (!team_) set_up();
  team_->backlog().finish();
  team_->devices().reset();
  team_->options.is_special = true;
  change(team_->options);
  recent_calls.clear();
}

}  // namespace allfold::mpi
