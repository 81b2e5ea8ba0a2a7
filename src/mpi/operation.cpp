#include "mpi/operation.hpp"

#include "mpi/native_count.hpp"
#include "mpi/status.hpp"
#include "mpi/user_ops.hpp"

namespace allfold::mpi {

// A user's handle is opaque, and its function may be in any language, so MPI applies it.
const UserOp& Operation::wrap(const AnyOp& op, const Datatype& type) {
  if (op.kind == AnyOp::Kind::average)
    fail(ErrorCode::invalid_op, "avg can be used only in allreduce, reduce and reduce_scatter");
  const MPI_Op handle = op.handle;
  if (handle == MPI_OP_NULL || handle == MPI_Op{}) fail(ErrorCode::invalid_op, "the op is null");
  MPI_Datatype datatype = type.handle();
  if (datatype == MPI_DATATYPE_NULL) {
    fail(ErrorCode::invalid_op, "an op from MPI_Op_create needs an MPI datatype, not a C++ type");
  }
  int commutes = 0;
  check(PMPI_Op_commutative(handle, &commutes));
  const auto apply = [handle, datatype](const void* in, void* inout, std::size_t count) {
    check(
        ALLFOLD_WIDEST(PMPI_Reduce_local)(in, inout, narrow<NativeCount>(count), datatype, handle));
  };
  const Count limit = is_large_op(handle) ? native_count_limit() : int_count_limit();
  wrapped_handle_ = std::make_unique<UserOp>(
      UserOp{.apply = apply, .commutes = commutes != 0, .max_count = limit.value()});
  return *wrapped_handle_;
}

}  // namespace allfold::mpi
