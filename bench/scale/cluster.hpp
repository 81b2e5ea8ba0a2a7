#pragma once

#include <cstddef>
#include <functional>

/// The simulated machine: a fat tree with one rank on each node.
namespace scale {

/// Runs `program` on every rank, between MPI_Init and MPI_Finalize. The ranks share all globals.
void run_on_cluster(int ranks, const std::function<void()>& program);

/// Takes SimGrid's own arguments out of the command line. Comes first.
void start_simulator(int& argc, char** argv);

/// Lets the simulated time pass that combining two operands of this size takes.
void spend_combining(std::size_t bytes);

/// All ranks start `work` at one instant. Gives the seconds until the last has ended.
double time_together(const std::function<void()>& work);

}  // namespace scale
