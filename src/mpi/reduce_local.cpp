#include "mpi/reduce_local.hpp"

#include "kernels/combine.hpp"

namespace allfold::mpi {

void reduce_local_in_general(const void* in, void* inout, Count count, const AnyType& type,
                             const AnyOp& op) {
  const Datatype datatype{type, MPI_COMM_NULL};
  const Operation operation{op, datatype};
  const Layout& layout = datatype.layout();
  require_support(operation.op(), layout);
  require_separate("the input buffer", {in, count, &layout}, "the inout buffer",
                   {inout, count, &layout});
  kernels::combine(operation.op(), layout, in, inout, count);
}

}  // namespace allfold::mpi
