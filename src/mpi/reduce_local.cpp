#include "mpi/reduce_local.hpp"

#include "engine/device/local.hpp"

namespace allfold::mpi {

void reduce_local_in_general(const void* in, void* inout, Count count, const AnyType& type,
                             const AnyOp& op, const Options& options, bool may_alias) {
  const Datatype datatype{type};
  const Operation operation{op, datatype};
  const Layout& layout = datatype.layout();
  require_support(operation.op(), layout);
  const Count separate = may_alias && in == inout ? Count{} : count;
  require_separate("the input buffer", {in, separate, &layout}, "the inout buffer",
                   {inout, count, &layout});
  engine::combine_anywhere(operation.op(), {in, count, &layout}, {inout, count, &layout}, options);
}

}  // namespace allfold::mpi
