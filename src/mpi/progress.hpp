#pragma once

#include <mpi.h>
#include <sched.h>

#include <chrono>

#include "core/function_ref.hpp"
#include "node/relax.hpp"

namespace allfold::mpi {

/// Runs MPI's progress engine, for a peer that is blocked on something of ours.
class Progress {
 public:
  Progress() = default;
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void poke();

 private:
  MPI_Request never_done_ = MPI_REQUEST_NULL;
};

template <class Condition>
[[gnu::noinline]] void keep_waiting(const Condition& holds) {
  Progress progress;
  node::keep_waiting(holds, [&] { progress.poke(); });
}

/// Waits for another process of this node, which may need this core or MPI's progress.
template <class Condition>
void wait_until(const Condition& holds) {
  if (!holds()) keep_waiting(holds);
}

/// Whether `holds` came true in time.
bool comes_true_within(std::chrono::duration<double> limit, FunctionRef<bool()> holds);

bool has_completed(MPI_Request& request);

}  // namespace allfold::mpi
