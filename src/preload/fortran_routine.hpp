#pragma once

#include "preload/entry.hpp"
#include "preload/fortran_arguments.hpp"

/// Defines the Fortran routines that would otherwise go straight to PMPI. In Open MPI that is all
/// of them. In MPICH it is those of mpi_f08 that take no buffer.
namespace allfold::preload::fortran {

template <std::size_t N>
int pass_on(void* routine, const std::array<void*, N>& arguments) {
  return std::apply([&](auto... address) { return call_fortran(routine, address...); }, arguments);
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define ALLFOLD_EACH_0(F)
#define ALLFOLD_EACH_1(F) F(a1)
#define ALLFOLD_EACH_2(F) ALLFOLD_EACH_1(F) F(a2)
#define ALLFOLD_EACH_3(F) ALLFOLD_EACH_2(F) F(a3)
#define ALLFOLD_EACH_4(F) ALLFOLD_EACH_3(F) F(a4)
#define ALLFOLD_EACH_5(F) ALLFOLD_EACH_4(F) F(a5)
#define ALLFOLD_EACH_6(F) ALLFOLD_EACH_5(F) F(a6)
#define ALLFOLD_EACH_7(F) ALLFOLD_EACH_6(F) F(a7)
#define ALLFOLD_EACH_8(F) ALLFOLD_EACH_7(F) F(a8)
#define ALLFOLD_EACH_9(F) ALLFOLD_EACH_8(F) F(a9)
#define ALLFOLD_EACH_10(F) ALLFOLD_EACH_9(F) F(a10)
#define ALLFOLD_EACH_11(F) ALLFOLD_EACH_10(F) F(a11)
#define ALLFOLD_EACH_12(F) ALLFOLD_EACH_11(F) F(a12)
#define ALLFOLD_EACH_13(F) ALLFOLD_EACH_12(F) F(a13)
#define ALLFOLD_PARAMETER(name) void *name,
#define ALLFOLD_ARGUMENT(name) name,

/// A routine of `arity` arguments and `ierror`, which mpi_f08 may leave out.
#define ALLFOLD_SYMBOL(symbol, arity, ...)                                                 \
  ALLFOLD_REPLACES void symbol(ALLFOLD_EACH_##arity(ALLFOLD_PARAMETER) MPI_Fint* ierror) { \
    start();                                                                               \
    const std::array<void*, arity> arguments{ALLFOLD_EACH_##arity(ALLFOLD_ARGUMENT)};      \
    [[maybe_unused]] const auto original = [] {                                            \
      static void* const routine = original_routine(#symbol);                              \
      return routine;                                                                      \
    };                                                                                     \
    const int status = __VA_ARGS__;                                                        \
    if (ierror != nullptr) *ierror = status;                                               \
  }

#ifdef OPEN_MPI
#define ALLFOLD_ROUTINE(name, ...) \
  ALLFOLD_SYMBOL(name##_, __VA_ARGS__) ALLFOLD_SYMBOL(name##_f08_, __VA_ARGS__)
#else
#define ALLFOLD_ROUTINE(name, ...) ALLFOLD_SYMBOL(name##_f08_, __VA_ARGS__)
#endif

#define ALLFOLD_AS_IN_C(name, arity, function) \
  ALLFOLD_ROUTINE(name, arity, call_c(function, arguments))
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace allfold::preload::fortran
