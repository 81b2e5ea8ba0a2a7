#pragma once

#include <mpi.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>

#include "engine/team.hpp"
#include "mpi/call_cache.hpp"
#include "mpi/job.hpp"
#include "mpi/policy.hpp"
#include "mpi/startup.hpp"

namespace allfold::mpi {

class CommunicatorState;
namespace diagnosis {
class Watch;
}
namespace rma {
class Commons;
}

/// Spares most calls the attribute look-up. An entry is cleared when its communicator is freed, so
/// a reused handle never finds it, and it is never evicted, so threads need no lock.
///
/// MPI never deletes an attribute that was set while it freed the communicator, as by a call in the
/// program's own delete callback. `CommunicatorState::free` and `verified` keep those out.
struct StateEntry {
  std::atomic<CommunicatorState*> state;
  std::atomic<MPI_Comm> comm;
  std::atomic<bool> is_barred;  ///< MPI may free a handle of this entry unseen.
};

inline constexpr int state_entry_bits = 8;
inline constinit std::array<StateEntry, 1 << state_entry_bits> state_entries{};

inline StateEntry& state_entry_for(MPI_Comm comm) {
  return state_entries[hash_handle<state_entry_bits>(comm)];
}

/// What Allfold keeps for one communicator, from its first use until the user frees it.
class CommunicatorState {
 public:
  /// Local. Throws `invalid_communicator` for a null handle.
  static CommunicatorState& of(MPI_Comm comm);
  /// As `of`, if that needs no call of MPI. Otherwise null.
  [[gnu::always_inline]] static CommunicatorState* known(MPI_Comm comm) {
    const StateEntry& entry = state_entry_for(comm);
    return comm != MPI_Comm{} && entry.comm == comm ? entry.state.load() : nullptr;
  }
  /// As `of`, for a caller that does not see communicators freed, and meets this one anew.
  static CommunicatorState& verified(MPI_Comm comm);
  /// Frees the communicator by `native`, and gives its status. The state serves the program's
  /// delete callbacks to the end.
  static int free(MPI_Comm comm, FunctionRef<int()> native);
  /// For when MPI has ended: it may reuse the handles of communicators that were never freed.
  static void forget_all();

  explicit CommunicatorState(MPI_Comm comm);

  [[nodiscard]] MPI_Comm handle() const { return ranks_.handle(); }
  /// It expires with the communicator.
  [[nodiscard]] std::weak_ptr<const MPI_Comm> weak_handle() {
    return handle_ ? handle_ : handle_ = std::make_shared<const MPI_Comm>(handle());
  }
  [[nodiscard]] const Ranks& ranks() const { return ranks_; }
  [[nodiscard]] int rank() const { return ranks_.rank(); }
  [[nodiscard]] int size() const { return ranks_.ranks(); }
  /// 0 in an intracommunicator.
  [[nodiscard]] int remote_size() const { return remote_size_; }
  [[nodiscard]] bool is_inter() const { return remote_size_ != 0; }
  /// Whether every process is known to run the drop-in: see `mpi::is_within_job`.
  [[nodiscard]] bool is_within_job() {
    if (reach_ == Reach::unknown) [[unlikely]]
      reach_ = mpi::is_within_job(handle()) ? Reach::within_job : Reach::beyond_job;
    return reach_ == Reach::within_job;
  }

  /// What the drop-in compresses here.
  [[nodiscard]] const Policy& policy() const { return policy_; }
  void set_policy(const Policy& policy) {
    policy_ = policy;
    recent_calls.clear();
  }

  /// Null until the communicator is set up.
  [[nodiscard]] const std::shared_ptr<engine::Team>& team() const { return team_; }

  /// The plan, after a set-up if this call is the one for it. That is collective, and never happens
  /// in a nonblocking call that could be forwarded.
  engine::Route route_for(const engine::Signature& signature);

  /// Counts a call that the drop-in could forward, and says whether the calls so far pay for a
  /// team.
  [[gnu::always_inline]] bool earns_set_up(const engine::Signature& signature) {
    if (signature.timing == Timing::nonblocking) return false;
    // Not every rank knows a mover's size.
    credit_ += std::clamp(only_moves(signature.kind) ? Bytes{} : signature.whole, call_credit,
                          set_up_cost);
    return credit_ >= set_up_cost;
  }

  /// Collective, for the drop-in, in a call that has made this communicator. Its nonblocking calls
  /// could not set it up. A process makes only a few new teams this way, as they may go unused.
  /// All of its processes must belong to this job.
  void set_up_early();
  /// Collective. Sets the communicator up, and lets `change` alter its team's options.
  void reconfigure(FunctionRef<void(engine::TeamOptions&)> change);

  /// Threads often share MPI_COMM_SELF, although MPI forbids that in collectives.
  [[nodiscard]] bool may_recall() const { return may_recall_; }

  std::shared_ptr<diagnosis::Watch> watch;
  std::shared_ptr<rma::Commons> window_commons;
  CallCache recent_calls;

 private:
  /// A new team costs about as much as serving this much data saves.
  static constexpr Bytes set_up_cost{4 << 20};
  /// What any call counts as, however small: a communicator that is used often will be used again.
  static constexpr Bytes call_credit{128 << 10};

  enum class Reach : std::uint8_t { unknown, within_job, beyond_job };

  /// Throws on all ranks if settings differ or memory is short.
  void set_up();
  /// For the drop-in, whose ranks have compared their settings. Gives false if memory is short.
  bool try_to_set_up(bool may_create);

  Ranks ranks_;
  std::shared_ptr<const MPI_Comm> handle_;
  int remote_size_ = 0;
  bool may_recall_ = handle() != MPI_COMM_SELF || !ranks_.is_thread_safe();
  Reach reach_ = Reach::unknown;
  bool has_asked_the_pool_ = false;
  Bytes credit_ = handle() == MPI_COMM_WORLD ? set_up_cost : Bytes{};
  std::shared_ptr<engine::Team> team_;
  Policy policy_ = Policy::from(settings());
};

}  // namespace allfold::mpi
