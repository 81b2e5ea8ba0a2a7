#pragma once

#include "engine/task.hpp"
#include "mpi/buffers.hpp"
#include "mpi/forwarded.hpp"

namespace allfold::mpi {

/// A call that is checked, planned and ready to go: as a task of the engine, or in the underlying
/// MPI. It holds all that it needs, so it outlives a freed communicator, type or op.
class PreparedCall {
 public:
  /// Touches no buffer. It may set the communicator up, which is collective, unless the call is a
  /// nonblocking one without a bound.
  template <class Arguments>
  PreparedCall(const Arguments& arguments, const Caller& caller, CommunicatorState& comm)
      : checked_{arguments, caller, comm} {
    take_route(caller, comm);
  }

  [[nodiscard]] Reason reason() const { return route_.reason; }
  [[nodiscard]] const CheckedCall& checked() const { return checked_; }
  /// Null once the program has freed it.
  [[nodiscard]] MPI_Comm communicator() const;
  /// Null if the call is served.
  [[nodiscard]] Forwarded* forwarded() { return std::get_if<Forwarded>(&carrier_); }

  /// Prepares for `move_to`, given the call's own buffers. It gives false unless they are in host
  /// memory, and their data starts at their address.
  bool make_movable(const void* send, const void* receive);

  /// If so, its handle may stand for another type by now.
  [[nodiscard]] bool has_freed_type() const {
    return (checked_.send_type && checked_.send_type->is_freed()) ||
           (checked_.receive_type && checked_.receive_type->is_freed());
  }
  /// These three are for arguments with this call's key.
  [[nodiscard, gnu::always_inline]] bool has_current_types() const {
    return (!checked_.send_type || checked_.send_type->is_current()) &&
           (!checked_.receive_type || checked_.receive_type->is_current());
  }
  [[nodiscard, gnu::always_inline]] bool has_lists_of(const ReductionArguments& given) const {
    return !given.amount.varies() || given.amount.lists(checked_.call.send_shares);
  }
  [[nodiscard, gnu::always_inline]] bool has_lists_of(const MoveArguments& given) const {
    return (!given.send_amount.varies() || !checked_.send_type ||
            given.send_amount.lists(checked_.call.send_shares)) &&
           (!given.receive_amount.varies() || !checked_.receive_type ||
            given.receive_amount.lists(checked_.call.receive_shares));
  }

  /// Makes this the same call on other buffers. It gives false unless they are plainly valid.
  [[gnu::always_inline]] bool move_to(const void* send, void* receive) {
    if (!are_plain_host_arrays(send, send_span_, receive, receive_span_)) return false;
    Call& call = checked_.call;
    call.send.base = call.in_place && send == MPI_IN_PLACE ? displace(receive, own_block_) : send;
    call.receive.base = call.in_place && send != MPI_IN_PLACE
                            ? displace(const_cast<void*>(send), own_block_)
                            : receive;
    if (Forwarded* native = forwarded()) native->follow_buffers();
    return true;
  }

  [[gnu::always_inline]] void run() {
    auto* task = std::get_if<engine::Task>(&carrier_);
    task != nullptr ? task->run() : std::get<Forwarded>(carrier_).run();
    checked_.require_own_block_to_fit();
  }
  void start();
  /// Goes on with a started call, and gives whether it has ended. It has too if this throws.
  bool progress();

 private:
  void take_route(const Caller& caller, CommunicatorState& comm);

  CheckedCall checked_;
  std::weak_ptr<const MPI_Comm> comm_;
  engine::Route route_;
  std::size_t send_span_ = 0;  // 0 for a pointer that is insignificant, or MPI_IN_PLACE.
  std::size_t receive_span_ = 0;
  Offset own_block_;  // Where the buffer that MPI_IN_PLACE stands for lies in the other.
  std::shared_ptr<engine::Team> team_;  // Null in a blocking call, which its communicator outlives.
  std::variant<std::monostate, engine::Task, Forwarded> carrier_;
};

}  // namespace allfold::mpi
