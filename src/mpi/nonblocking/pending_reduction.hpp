#pragma once

#include <optional>

#include "memory/allocation.hpp"
#include "mpi/checked_reduction.hpp"
#include "mpi/native_form.hpp"
#include "mpi/nonblocking/deferred_call.hpp"
#include "mpi/user_ops.hpp"

/// A nonblocking or persistent reduction is one collective of the underlying MPI, so it advances
/// in any MPI call. That collective's count, unit size and use of MPI_IN_PLACE follow from what
/// all ranks share, so each rank decides alone whether to stage its buffers or to forward them.
namespace allfold::mpi {

/// Checks the arguments. If MPI can work on the program's own buffers and type, with nothing left
/// to do at the end, gives the op to pass: the program's, or our kernel.
std::optional<MPI_Op> op_to_forward(const ReductionArguments& arguments, const Caller& caller);

/// All that the native collective needs until its request is freed. Nothing here waits for a peer.
class PendingReduction {
 public:
  /// Throws if an argument is bad. Touches no buffer.
  PendingReduction(const ReductionArguments& arguments, const Caller& caller);

  [[nodiscard]] MPI_Request start() {
    read_input();
    return native_.start();
  }
  [[nodiscard]] MPI_Request make_persistent(MPI_Info info) const {
    return native_.make_persistent(info);
  }

  [[nodiscard]] const CheckedReduction& checked() const { return checked_; }

  /// Before each start of a persistent request.
  void read_input();
  /// After each completion. Throws what the op threw.
  void write_result();

 private:
  PendingReduction(const ReductionArguments& arguments, const CommunicatorState& comm,
                   const Options& options);

  [[nodiscard]] Count units_in(Count items) const;
  void set_counts(const CommunicatorState& comm);
  void set_buffers(const CommunicatorState& comm);

  std::optional<UserOp> user_op_;
  CheckedReduction checked_;
  std::optional<OpHold> op_hold_;
  OwnedType type_hold_;
  Count units_;  // Of one rank's whole input.
  bool is_one_item_;
  NativeForm form_;
  DeferredCall native_{};
  memory::Allocation input_;
  memory::Allocation output_;
  std::span<std::byte> staged_input_;
  std::span<std::byte> staged_result_;
};

}  // namespace allfold::mpi
