#include "mpi/reduce_local.hpp"

#include "mpi/device/local.hpp"

namespace allfold::mpi {

void reduce_local_in_general(const void* in, void* inout, Count count, const AnyType& type,
                             const AnyOp& op, const Options& options) {
  const Datatype datatype{type, MPI_COMM_NULL};
  const Operation operation{op, datatype};
  const Layout& layout = datatype.layout();
  require_support(operation.op(), layout);
  require_separate("the input buffer", {in, count, &layout}, "the inout buffer",
                   {inout, count, &layout});
  combine_anywhere(operation.op(), {in, count, &layout}, {inout, count, &layout}, options);
}

}  // namespace allfold::mpi
