#include "mpi/operation.hpp"

#include <array>
#include <climits>

#include "mpi/status.hpp"

namespace allfold::mpi {
namespace {

/// In the order of `BuiltinOp`.
const std::array<MPI_Op, builtin_op_count> predefined_ops{
    MPI_SUM,  MPI_PROD, MPI_MIN,  MPI_MAX,    MPI_LAND,   MPI_LOR,     MPI_LXOR,
    MPI_BAND, MPI_BOR,  MPI_BXOR, MPI_MINLOC, MPI_MAXLOC, MPI_REPLACE, MPI_NO_OP};

/// A user's handle is opaque, and its function may be in any language, so MPI applies it.
UserOp wrap(MPI_Op handle, const Datatype& type) {
  if (handle == MPI_OP_NULL || handle == MPI_Op{}) fail(ErrorCode::invalid_op, "the op is null");
  MPI_Datatype datatype = type.handle();
  if (datatype == MPI_DATATYPE_NULL) {
    fail(ErrorCode::invalid_op, "an op from MPI_Op_create needs an MPI datatype, not a C++ type");
  }
  int commutes = 0;
  check(PMPI_Op_commutative(handle, &commutes));
  const auto apply = [handle, datatype](const void* in, void* inout, std::size_t count) {
    check(PMPI_Reduce_local(in, inout, narrow<int>(count), datatype, handle));
  };
  return {.apply = apply, .commutes = commutes != 0, .max_count = INT_MAX};
}

}  // namespace

std::optional<BuiltinOp> builtin_op(MPI_Op handle) {
  for (std::size_t row = 0; row < predefined_ops.size(); ++row) {
    if (predefined_ops[row] == handle) return static_cast<BuiltinOp>(row);
  }
  return std::nullopt;
}

MPI_Op predefined_op(BuiltinOp op) { return predefined_ops.at(static_cast<std::size_t>(op)); }

Operation::Operation(const AnyOp& op, const Datatype& type) : op_{op.builtin} {
  if (op.kind == AnyOp::Kind::user) {
    op_ = *op.user;
  } else if (op.kind == AnyOp::Kind::handle) {
    const auto builtin = builtin_op(op.handle);
    op_ = builtin ? Op{*builtin} : Op{wrapped_handle_.emplace(wrap(op.handle, type))};
  }
  require_support(op_, type.layout());
}

}  // namespace allfold::mpi
