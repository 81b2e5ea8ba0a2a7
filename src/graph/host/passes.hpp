#pragma once

#include "graph/host/edge_list.hpp"
#include "kernels/simd.hpp"

namespace allfold::graph {

/// Edge after edge, on one thread. It judges the others, and serves CPUs without SIMD.
void reference_forward(const EdgeList& edges, const Task& task);
void reference_backward(const EdgeList& edges, const Task& task);

/// For a target that this CPU has.
void tiled_forward(const EdgeList& edges, const Task& task, kernels::SimdTarget target,
                   int threads);
void tiled_backward(const EdgeList& edges, const Task& task, kernels::SimdTarget target,
                    int threads);

}  // namespace allfold::graph
