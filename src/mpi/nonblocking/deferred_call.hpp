#pragma once

#include <mpi.h>

#include <vector>

#include "core/call.hpp"
#include "mpi/native_count.hpp"

// Before MPI 4, Open MPI had persistent collectives as an extension.
#ifdef ALLFOLD_HAS_PERSISTENT_COLLECTIVES
#define ALLFOLD_PERSISTENT(prefix, name) prefix##_##name##_init
#else
#include <mpi-ext.h>
#define ALLFOLD_PERSISTENT(prefix, name) prefix##X_##name##_init
#endif

namespace allfold::mpi {

/// The arguments of one reduction in the underlying MPI. They must outlive its request.
struct DeferredCall {
  Collective kind;
  const void* send;
  void* receive;
  NativeCount count;
  std::vector<NativeCount> counts;  ///< Only for a reduce_scatter whose shares vary.
  MPI_Datatype type;
  MPI_Op op;
  int root;
  MPI_Comm comm;

  [[nodiscard]] MPI_Request start() const;
  [[nodiscard]] MPI_Request make_persistent(MPI_Info info) const;
};

}  // namespace allfold::mpi
