#pragma once

#include "mpi/checked_reduction.hpp"
#include "mpi/native_form.hpp"

namespace allfold::mpi {

/// The most that one native call takes, which bounds our scratch memory and the MPI's.
inline constexpr Bytes native_window{2 << 20};

/// Whether the underlying MPI is known to get the program's own blocking call right. Such a call
/// matches `reduce_natively` on another rank.
inline bool may_forward_as_it_is(Collective kind, bool in_place, BuiltinOp op, Element element,
                                 Bytes size) {
  return (!in_place || kind == Collective::allreduce) && size <= native_window &&
         mpi_arithmetic_is_trusted(op, element);
}
bool may_forward_as_it_is(const CheckedReduction& checked);

/// Both MPIs refuse some null or equal buffers, though they are empty or insignificant.
inline bool mpi_accepts_buffers(const ReductionArguments& arguments, bool is_inter) {
  const bool has_null = arguments.send == nullptr || arguments.receive == nullptr;
  return arguments.send != arguments.receive &&
         !(has_null && (arguments.kind == Collective::exscan || is_inter));
}

/// Lets the underlying MPI move the data, in wire form, and combine it as `NativeForm` says.
void reduce_natively(const CheckedReduction& checked, const CommunicatorState& comm);

}  // namespace allfold::mpi
