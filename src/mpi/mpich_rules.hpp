#pragma once

#include "memory/device/resources.hpp"
#include "mpi/arguments.hpp"
#include "mpi/datatype.hpp"

/// Where MPICH is stricter or more lenient than Open MPI, the drop-in follows the MPI in use.
namespace allfold::mpi {

#ifdef OPEN_MPI
inline constexpr bool is_mpich = false;
#else
inline constexpr bool is_mpich = true;
#endif

/// Whether the MPI takes one variable as both buffers of a reduction. A local one has no `kind`.
bool mpi_accepts_alias(std::optional<Collective> kind, Integer count);

/// The arguments with MPI_IN_PLACE for a send buffer that the MPI would take as such.
ReductionArguments with_alias_in_place(const ReductionArguments& arguments, MPI_Comm comm);

inline MoveArguments with_alias_in_place(const MoveArguments& arguments, MPI_Comm /*comm*/) {
  return arguments;
}

/// MPICH takes logical ops on floats, which neither the standard nor Allfold defines.
[[gnu::always_inline]] inline bool is_mpich_extension(MPI_Datatype type, MPI_Op op) {
  return is_mpich && (op == MPI_LAND || op == MPI_LOR || op == MPI_LXOR) &&
         traits_of(plain_element(type).value).family == Family::floating &&
         !plain_element(type).is_pair();
}

/// Whether MPICH should get the call as it is: to compute its extension, or to refuse an exscan
/// with equal buffers on rank 0 too, where we would not look at them.
[[gnu::always_inline]] inline bool is_left_to_mpich(const ReductionArguments& arguments) {
  return (is_mpich_extension(arguments.type.handle, arguments.op.handle) &&
          !memory::is_on_device(arguments.send) && !memory::is_on_device(arguments.receive)) ||
         (is_mpich && arguments.kind == Collective::exscan && arguments.send == arguments.receive &&
          arguments.send != nullptr && arguments.amount.count.bits() != 0 &&
          !mpi_accepts_alias(arguments.kind, arguments.amount.count));
}

inline bool is_left_to_mpich(const MoveArguments& /*arguments*/) { return false; }

/// MPICH refuses a rank's own block of the other buffer in the place of MPI_IN_PLACE.
inline void refuse_alias_as_mpich_does(const MoveArguments& arguments, const Call& call) {
  if (is_mpich && call.in_place && arguments.send != MPI_IN_PLACE &&
      arguments.receive != MPI_IN_PLACE &&
      arguments.send_type.handle == arguments.receive_type.handle && !call.send.size().is_zero() &&
      !call.receive.size().is_zero() && !mpi_accepts_alias(call.kind, 0)) {
    fail(ErrorCode::invalid_buffer, "the buffers overlap in this rank's block; use MPI_IN_PLACE");
  }
}

}  // namespace allfold::mpi
