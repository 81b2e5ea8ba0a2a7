#pragma once

#include <optional>

#include "allfold/handles.hpp"
#include "core/op.hpp"
#include "mpi/datatype.hpp"

namespace allfold::mpi {

std::optional<BuiltinOp> builtin_op(MPI_Op handle);
MPI_Op predefined_op(BuiltinOp op);

/// An op argument that has been checked against its datatype.
class Operation {
 public:
  Operation(const AnyOp& op, const Datatype& type);
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;
  ~Operation() = default;

  [[nodiscard]] Op op() const { return op_; }

 private:
  std::optional<UserOp> wrapped_handle_;
  Op op_;
};

}  // namespace allfold::mpi
