#pragma once

#include "kernels/combine.hpp"
#include "mpi/buffers.hpp"
#include "mpi/operation.hpp"

namespace allfold::mpi {

inline void reduce_local(const void* in, void* inout, Count count, const AnyType& type,
                         const AnyOp& op) {
  const Datatype datatype{type, MPI_COMM_NULL};
  const Operation operation{op, datatype};
  const Layout& layout = datatype.layout();
  require_separate("the input buffer", {in, count, &layout}, "the inout buffer",
                   {inout, count, &layout});
  kernels::combine(operation.op(), layout, in, inout, count);
}

}  // namespace allfold::mpi
