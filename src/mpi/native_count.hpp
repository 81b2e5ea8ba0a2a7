#pragma once

#include <mpi.h>

#include <climits>
#include <limits>

#include "core/settings.hpp"
#include "core/sizes.hpp"

namespace allfold::mpi {

/// The most that an `int` count may hold.
inline Count int_count_limit() { return Count{narrow<std::size_t>(settings().count_limit)}; }

// `ALLFOLD_WIDEST(PMPI_Scan)` is the form of that function with the widest counts that MPI has.
#ifdef ALLFOLD_HAS_LARGE_COUNTS
using NativeCount = MPI_Count;
using NativeStart = MPI_Aint;
#define ALLFOLD_WIDEST(function) function##_c
inline Count native_count_limit() { return Count{std::numeric_limits<MPI_Count>::max()}; }
#else
using NativeCount = int;
using NativeStart = int;
#define ALLFOLD_WIDEST(function) function
inline Count native_count_limit() { return int_count_limit(); }
#endif

}  // namespace allfold::mpi
