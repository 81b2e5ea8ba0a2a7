#pragma once

#include <vector>

#include "graph/device/jobs.hpp"

namespace allfold::testing {

/// An address in each array that the job names.
std::vector<const void*> arrays_of(const graph::DeviceJob& job);

/// Runs every thread of the job's own grid. Throws `device` for a grid that CUDA would refuse.
void run_graph_on_cpu(const graph::DeviceJob& job);

}  // namespace allfold::testing
