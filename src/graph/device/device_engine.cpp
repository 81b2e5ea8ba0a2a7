#include "core/error.hpp"
#include "graph/engine.hpp"

namespace allfold::graph {

std::shared_ptr<const Engine> make_device_engine(int ordinal, const Edges& /*edges*/,
                                                 const Shape& /*shape*/,
                                                 const Options& /*options*/) {
  fail(ErrorCode::device, "the edges are on GPU {}, but this build has no graph kernels", ordinal);
}

}  // namespace allfold::graph
