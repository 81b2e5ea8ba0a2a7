#pragma once

#include <mpi.h>

#include <exception>

#include "mpi/native_count.hpp"
#include "mpi/owned_type.hpp"
#include "mpi/reduction.hpp"

namespace allfold::mpi {

/// Whether every supported MPI is known to compute `op` on `element` as Allfold does.
bool mpi_arithmetic_is_trusted(BuiltinOp op, Element element);

/// The MPI's own op where that is trusted, and otherwise Allfold's kernel, for a predefined type.
MPI_Op native_op(BuiltinOp op, Element element);

/// A datatype and an op with which the underlying MPI reduces units in wire form correctly. Unless
/// its own arithmetic is trusted, the op is Allfold's kernel. The type never has a lower bound.
class NativeForm {
 public:
  /// Several units in one item let MPI carry more of them than its counts can hold.
  explicit NativeForm(const Reduction& reduction, Count units_per_item = Count{1});
  NativeForm(const NativeForm&) = delete;
  NativeForm& operator=(const NativeForm&) = delete;
  ~NativeForm();

  [[nodiscard]] MPI_Datatype type() const { return type_; }
  [[nodiscard]] MPI_Op op() const { return op_; }

  /// Whether the type is a predefined one. Then it describes any padding, and this object need not
  /// outlive the call that uses it.
  [[nodiscard]] bool is_predefined() const { return payload_ == nullptr; }

  /// Throws what the payload threw while MPI was applying it, once.
  void rethrow_failure() const;

 private:
  static void combine_units(void* in, void* inout, NativeCount* count, MPI_Datatype* type);

  Count units_per_item_;
  OwnedType own_type_;
  MPI_Datatype type_ = MPI_DATATYPE_NULL;
  MPI_Op op_ = MPI_OP_NULL;
  memory::Payload* payload_ = nullptr;
  mutable std::exception_ptr failure_;
};

}  // namespace allfold::mpi
