#pragma once

#include <mpi.h>

#include <exception>

#include "core/op.hpp"
#include "memory/payload.hpp"
#include "mpi/native_count.hpp"
#include "mpi/owned_type.hpp"

namespace allfold::mpi {

/// Whether every supported MPI is known to compute `op` on `element` as Allfold does.
bool mpi_arithmetic_is_trusted(BuiltinOp op, Element element);

/// The MPI's own op where that is trusted, and otherwise Allfold's kernel, for a predefined type.
MPI_Op native_op(BuiltinOp op, Element element);

/// A datatype and an op with which the underlying MPI reduces a payload's units in wire form. The
/// op calls the payload, and the type has no lower bound.
class NativeForm {
 public:
  /// Several units in one item let MPI carry more of them than its counts can hold.
  NativeForm(memory::Payload& payload, Count units_per_item);
  NativeForm(const NativeForm&) = delete;
  NativeForm& operator=(const NativeForm&) = delete;
  ~NativeForm();

  [[nodiscard]] MPI_Datatype type() const { return type_.handle(); }
  [[nodiscard]] MPI_Op op() const { return op_; }

  /// Throws what the payload threw while MPI was applying it, once.
  void rethrow_failure() const;

 private:
  static void combine_units(void* in, void* inout, NativeCount* count, MPI_Datatype* type);

  Count units_per_item_;
  OwnedType type_;
  MPI_Op op_;
  memory::Payload* payload_;
  mutable std::exception_ptr failure_;
};

}  // namespace allfold::mpi
