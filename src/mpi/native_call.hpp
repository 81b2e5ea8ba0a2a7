#pragma once

#include <mpi.h>

#include <vector>

#include "core/collective.hpp"
#include "mpi/native_count.hpp"

// Before MPI 4, Open MPI had persistent collectives as an extension.
#ifdef ALLFOLD_HAS_PERSISTENT_COLLECTIVES
#define ALLFOLD_PERSISTENT(prefix, name) prefix##_##name##_init
#else
#include <mpi-ext.h>
#define ALLFOLD_PERSISTENT(prefix, name) prefix##X_##name##_init
#endif

namespace allfold::mpi {

struct NativeAmount {
  NativeCount count = 0;
  /// For a buffer that has a share of its own length for each rank.
  std::vector<NativeCount> counts;
  std::vector<NativeStart> starts;
};

/// The arguments of one collective in the underlying MPI. They must outlive its request.
struct NativeCall {
  Function function;  ///< The blocking one.
  const void* send = nullptr;
  void* receive = nullptr;  ///< A bcast's only buffer.
  NativeAmount sent;
  NativeAmount received;  ///< A reduction's and a bcast's only amount.
  MPI_Datatype type = MPI_BYTE;
  MPI_Op op = MPI_OP_NULL;
  int root = 0;
  MPI_Comm comm;

  /// Gives MPI's status. `info` counts in a persistent call, and `request` in all but a blocking
  /// one.
  int issue(Timing timing, MPI_Info info, MPI_Request* request) const;
};

}  // namespace allfold::mpi
