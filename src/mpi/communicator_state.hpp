#pragma once

#include <mpi.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>

#include "core/sizes.hpp"
#include "mpi/compression/policy.hpp"
#include "mpi/device/device_route.hpp"
#include "mpi/handle_hash.hpp"
#include "mpi/network/network.hpp"
#include "mpi/shared_node.hpp"

namespace allfold::mpi {

class CommunicatorState;
namespace diagnosis {
class Watch;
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

  [[nodiscard]] MPI_Comm handle() const { return comm_; }
  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }
  /// 0 in an intracommunicator.
  [[nodiscard]] int remote_size() const { return remote_size_; }
  [[nodiscard]] bool is_inter() const { return remote_size_ != 0; }
  [[nodiscard]] bool is_set_up() const { return is_set_up_; }

  /// Whether every process is known to run the drop-in: see `mpi::is_within_job`.
  [[nodiscard]] bool is_within_job();
  /// The same, but false until that has been asked.
  [[nodiscard]] bool is_known_within_job() const { return reach_ == Reach::within_job; }

  /// What the drop-in compresses here.
  [[nodiscard]] const compression::Policy& policy() const { return policy_; }
  [[nodiscard]] bool has_policy() const { return has_policy_; }
  void set_policy(const compression::Policy& policy) {
    policy_ = policy;
    has_policy_ = policy.asks_anything();
  }

  /// Of the C++ API. A compressed call compares it, in case a rank made the same call with no bound
  /// and, having only to send, went on to its next.
  std::uint64_t plain_calls = 0;

  std::shared_ptr<diagnosis::Watch> watch;

  /// Counts a call that could do without set-up, and says whether the calls so far make it pay.
  /// `size` must be the same on all ranks.
  [[gnu::always_inline]] bool earns_set_up(Bytes size) {
    credit_ += std::clamp(size, call_credit, set_up_cost);
    return credit_ >= set_up_cost;
  }

  /// Collective, the first time. Throws on all ranks if settings differ or memory is short.
  void set_up() {
    if (!is_set_up_) compare_settings_and_connect(true);
  }
  /// For the drop-in, whose ranks have compared their settings. Gives false on all ranks if memory
  /// is short; the set-up must then be earned again.
  bool try_set_up() { return is_set_up_ || try_to_connect(); }

  /// Null before set-up, and if no table applies. It is the same on all ranks.
  [[nodiscard]] const schedule::Tuning* tuning() const { return tuning_.get(); }
  /// Sets up without ALLFOLD_TUNING, and then follows `table`. Collective, the first time.
  void tune_with(std::shared_ptr<const schedule::Tuning> table);

  /// The channel to all other ranks, if they are on this node and memory could be shared.
  [[nodiscard]] node::Channel* channel() const { return nodes_ == 1 ? node_channel() : nullptr; }

  /// The channel to the other ranks of this node. Null on all ranks or on none.
  [[nodiscard]] node::Channel* node_channel() const { return node_ ? &node_->channel() : nullptr; }

  /// Only if there is a `channel`.
  [[nodiscard]] DeviceRoute& device_route() {
    if (!device_route_) device_route_ = std::make_unique<DeviceRoute>(comm_, *node_);
    return *device_route_;
  }

  /// Only after set-up.
  [[nodiscard]] Network& network() const { return *network_; }

 private:
  /// Setting up costs about as much as serving this much data saves.
  static constexpr Bytes set_up_cost{4 << 20};
  /// What any call counts as, however small: a communicator that is used often will be used again.
  static constexpr Bytes call_credit{128 << 10};

  enum class Reach : std::uint8_t { unknown, within_job, beyond_job };

  void compare_settings_and_connect(bool loads_table);
  bool try_to_connect();
  void connect(bool loads_table);

  MPI_Comm comm_;
  int rank_ = 0;
  int size_ = 0;
  int remote_size_ = 0;
  Reach reach_ = Reach::unknown;
  bool is_set_up_ = false;
  bool has_policy_ = false;
  int nodes_ = 0;
  Bytes credit_ = comm_ == MPI_COMM_WORLD ? set_up_cost : Bytes{};
  std::shared_ptr<const schedule::Tuning> tuning_;
  std::unique_ptr<SharedNode> node_;
  std::unique_ptr<DeviceRoute> device_route_;
  std::unique_ptr<Network> network_;
  compression::Policy policy_;
};

}  // namespace allfold::mpi
