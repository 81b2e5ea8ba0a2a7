#pragma once

#include <array>
#include <optional>

#include "allfold/handles.hpp"
#include "core/op.hpp"
#include "mpi/datatype.hpp"

namespace allfold::mpi {

/// In the order of `BuiltinOp`.
inline const std::array<MPI_Op, builtin_op_count> predefined_ops{
    MPI_SUM,  MPI_PROD, MPI_MIN,  MPI_MAX,    MPI_LAND,   MPI_LOR,     MPI_LXOR,
    MPI_BAND, MPI_BOR,  MPI_BXOR, MPI_MINLOC, MPI_MAXLOC, MPI_REPLACE, MPI_NO_OP};

inline MPI_Op predefined_op(BuiltinOp op) { return predefined_ops[static_cast<std::size_t>(op)]; }

/// The built-in op that the argument names, if it names one.
inline std::optional<BuiltinOp> builtin_op(const AnyOp& op) {
  if (op.kind == AnyOp::Kind::handle) {
#pragma GCC unroll 16
    for (std::size_t row = 0; row < predefined_ops.size(); ++row) {
      if (predefined_ops[row] == op.handle) return static_cast<BuiltinOp>(row);
    }
  }
  return op.kind == AnyOp::Kind::builtin ? std::optional{op.builtin} : std::nullopt;
}

/// An op argument as an `Op` on one datatype.
class Operation {
 public:
  Operation(const AnyOp& op, const Datatype& type) {
    if (const auto builtin = builtin_op(op)) {
      op_ = *builtin;
    } else {
      op_ = op.kind == AnyOp::Kind::user ? *op.user : wrap(op, type);
    }
  }
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;
  ~Operation() = default;

  [[nodiscard]] Op op() const { return op_; }

 private:
  const UserOp& wrap(const AnyOp& op, const Datatype& type);

  Op op_ = no_op;
  std::unique_ptr<UserOp> wrapped_handle_;
};

}  // namespace allfold::mpi
