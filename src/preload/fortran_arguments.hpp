#pragma once

#include <mpi.h>

#include <algorithm>
#include <array>
#include <tuple>
#include <type_traits>
#include <vector>

/// Fortran passes every argument by address, and a handle as an integer.
namespace allfold::preload::fortran {

static_assert(std::is_same_v<MPI_Fint, int>, "arrays of counts are passed on as they are");

inline MPI_Fint& integer(void* address) { return *static_cast<MPI_Fint*>(address); }

/// The MPI's own routine. Ends the process if there is none.
void* original_routine(const char* symbol);

/// A constant such as MPI_IN_PLACE is a variable that is known by its address. A module that was
/// loaded privately has its own.
class Constant {
 public:
  explicit Constant(const char* symbol);

  [[nodiscard]] bool is_at(const void* address) const {
    return std::ranges::find(addresses_, address) != addresses_.end();
  }

 private:
  std::vector<const void*> addresses_;
};

template <class T>
struct Plain {
  void* address;

  operator T() const {
    if constexpr (std::is_pointer_v<T>) {
      return static_cast<T>(address);
    } else {
      return *static_cast<const T*>(address);
    }
  }
};

/// A Fortran argument as the C parameter `T`. It lives until the C call returns.
template <class T>
struct Argument : Plain<T> {};

// MPICH's handles are Fortran's integers, and its bindings translate buffers before they reach us.
#ifdef OPEN_MPI
template <class Handle, Handle (*to_c)(MPI_Fint)>
struct InputHandle {
  void* address;

  operator Handle() const { return to_c(integer(address)); }
};

template <class Handle, Handle (*to_c)(MPI_Fint), MPI_Fint (*to_fortran)(Handle)>
struct OutputHandle {
  void* address;
  Handle before = to_c(integer(address));
  Handle handle = before;

  operator Handle*() { return &handle; }
  ~OutputHandle() {
    if (handle != before) integer(address) = to_fortran(handle);
  }
};

// clang-format off
template <> struct Argument<MPI_Comm> : InputHandle<MPI_Comm, PMPI_Comm_f2c> {};
template <> struct Argument<MPI_Datatype> : InputHandle<MPI_Datatype, PMPI_Type_f2c> {};
template <> struct Argument<MPI_Errhandler> : InputHandle<MPI_Errhandler, PMPI_Errhandler_f2c> {};
template <> struct Argument<MPI_Group> : InputHandle<MPI_Group, PMPI_Group_f2c> {};
template <> struct Argument<MPI_Info> : InputHandle<MPI_Info, PMPI_Info_f2c> {};
template <> struct Argument<MPI_Op> : InputHandle<MPI_Op, PMPI_Op_f2c> {};
template <> struct Argument<MPI_Win> : InputHandle<MPI_Win, PMPI_Win_f2c> {};
template <> struct Argument<MPI_Comm*> : OutputHandle<MPI_Comm, PMPI_Comm_f2c, PMPI_Comm_c2f> {};
template <> struct Argument<MPI_Op*> : OutputHandle<MPI_Op, PMPI_Op_f2c, PMPI_Op_c2f> {};
template <> struct Argument<MPI_Request*> : OutputHandle<MPI_Request, PMPI_Request_f2c, PMPI_Request_c2f> {};
template <> struct Argument<MPI_Win*> : OutputHandle<MPI_Win, PMPI_Win_f2c, PMPI_Win_c2f> {};
#ifdef ALLFOLD_HAS_SESSIONS
template <> struct Argument<MPI_Session*> : OutputHandle<MPI_Session, PMPI_Session_f2c, PMPI_Session_c2f> {};
#endif
// clang-format on

struct BufferAddress {
  void* address;

  operator void*() const {
    // Never destroyed: a program may call MPI from an exit handler.
    static const auto* const bottom = new Constant{"mpi_fortran_bottom_"};
    static const auto* const in_place = new Constant{"mpi_fortran_in_place_"};
    if (bottom->is_at(address)) return MPI_BOTTOM;
    return in_place->is_at(address) ? MPI_IN_PLACE : address;
  }
};

template <>
struct Argument<void*> : BufferAddress {};
template <>
struct Argument<const void*> : BufferAddress {};
#endif

template <class... Parameters, std::size_t N>
int call_c(int (*function)(Parameters...), const std::array<void*, N>& arguments) {
  return std::apply([&](auto... address) { return function(Argument<Parameters>{{address}}...); },
                    arguments);
}

/// Calls the MPI's own Fortran routine, which is at `routine`.
template <class... Addresses>
int call_fortran(void* routine, Addresses... arguments) {
  MPI_Fint status = MPI_SUCCESS;
  reinterpret_cast<void (*)(Addresses..., MPI_Fint*)>(routine)(arguments..., &status);
  return status;
}

}  // namespace allfold::preload::fortran
