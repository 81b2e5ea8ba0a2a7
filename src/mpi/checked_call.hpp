#pragma once

#include "engine/signature.hpp"
#include "mpi/arguments.hpp"
#include "mpi/communicator_state.hpp"
#include "mpi/operation.hpp"

namespace allfold::mpi {

/// A collective's arguments, checked, as the engine takes them. Making one is local, and throws if
/// an argument is bad.
///
/// On an intercommunicator, `call.root` may be MPI_ROOT or MPI_PROC_NULL, and a mover's shares are
/// the remote group's.
class CheckedCall {
 public:
  CheckedCall(const ReductionArguments& arguments, const Caller& caller,
              const CommunicatorState& comm);
  CheckedCall(const MoveArguments& arguments, const Caller& caller, const CommunicatorState& comm);

  /// Comes after the call, as the other ranks cannot know of it.
  void require_own_block_to_fit() const {
    if (own_surplus_.is_zero()) return;
    fail(ErrorCode::mismatch, "this rank sends itself {} bytes fewer than it expects",
         own_surplus_.value());
  }

  std::optional<Datatype> send_type;  ///< Empty where it is insignificant.
  std::optional<Datatype> receive_type;
  MPI_Op op_handle = MPI_OP_NULL;  ///< If the op is one from MPI_Op_create.
  int shares;                      ///< How many a divided buffer has.
  Count stated;                    ///< A reduction's input on each rank that has one.
  Call call;
  engine::Terms terms;
  engine::Signature signature{};

 private:
  CheckedCall(Collective kind, int root, const Caller& caller, const CommunicatorState& comm);
  void take_op(const AnyOp& given);
  void settle_own_block(int rank);
  void require_separate_buffers(bool is_root) const;

  std::optional<UserOp> user_op_;  // A copy, as a request may outlive the caller's.
  std::optional<Operation> operation_;
  Bytes own_surplus_;
};

}  // namespace allfold::mpi
