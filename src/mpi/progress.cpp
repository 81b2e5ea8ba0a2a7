#include "mpi/progress.hpp"

#include "mpi/status.hpp"

namespace allfold::mpi {
namespace {

int describe_request(void* /*state*/, MPI_Status* status) {
  PMPI_Status_set_cancelled(status, 0);
  return PMPI_Status_set_elements(status, MPI_BYTE, 0);
}
int free_request(void* /*state*/) { return MPI_SUCCESS; }
int cancel_request(void* /*state*/, int /*complete*/) { return MPI_SUCCESS; }

}  // namespace

Progress::~Progress() {
  if (never_done_ == MPI_REQUEST_NULL) return;
  PMPI_Grequest_complete(never_done_);
  PMPI_Wait(&never_done_, MPI_STATUS_IGNORE);  // Unlike a free, this turns no progress engine.
}

// A probe would not do: it returns without making progress if it finds a message of the user's.
void Progress::poke() {
  if (never_done_ == MPI_REQUEST_NULL) {
    check(
        PMPI_Grequest_start(describe_request, free_request, cancel_request, nullptr, &never_done_));
  }
  int done = 0;
  check(PMPI_Test(&never_done_, &done, MPI_STATUS_IGNORE));
}

bool comes_true_within(std::chrono::duration<double> limit, FunctionRef<bool()> holds) {
  const auto start = std::chrono::steady_clock::now();
  while (!holds()) {
    // This process may have been stopped for a while, so MPI gets time to catch up.
    if (std::chrono::steady_clock::now() - start > limit) {
      for (int attempt = 0; attempt < 100; ++attempt) {
        if (holds()) return true;
      }
      return false;
    }
    sched_yield();
  }
  return true;
}

bool has_completed(MPI_Request& request) {
  int done = 0;
  check(PMPI_Test(&request, &done, MPI_STATUS_IGNORE));
  return done != 0;
}

}  // namespace allfold::mpi
