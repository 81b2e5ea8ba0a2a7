// The calls that start and end MPI: to meet the other ranks, to report, and to drop what dies with
// MPI.
#include <atomic>

#include "mpi/cached_handle.hpp"
#include "mpi/communicator_state.hpp"
#include "mpi/job.hpp"
#include "mpi/status.hpp"
#include "preload/entry.hpp"
#include "preload/requests.hpp"
#include "preload/roll_call.hpp"

namespace allfold::preload {
namespace {

constinit std::atomic<int> open_sessions{0};

bool makes_the_report() { return start().report && mpi::own_rank_in_job() == 0; }

/// After the world or a session has ended, as attribute destructors may have made more calls.
void note_end(bool reports) {
  if (open_sessions > 0 || mpi::world_is_running()) return;
  if (reports) print_report();
  Token::forget_all();
  mpi::forget_user_ops();
  mpi::CommunicatorState::forget_all();
  ++mpi::generation;
}

}  // namespace

ALLFOLD_REPLACES int MPI_Init(int* argc, char*** argv) {
  start();
  return after_init(PMPI_Init(argc, argv));
}

ALLFOLD_REPLACES int MPI_Init_thread(int* argc, char*** argv, int required, int* provided) {
  start();
  return after_init(PMPI_Init_thread(argc, argv, required, provided));
}

ALLFOLD_REPLACES int MPI_Finalize() {
  const bool reports = makes_the_report();
  const int status = PMPI_Finalize();
  note_end(reports);
  return status;
}

#ifdef ALLFOLD_HAS_SESSIONS
ALLFOLD_REPLACES int MPI_Session_init(MPI_Info info, MPI_Errhandler errhandler,
                                      MPI_Session* session) {
  start();
  ++open_sessions;  // Before MPI's own count, so that another thread's end is not the last.
  const int status = PMPI_Session_init(info, errhandler, session);
  if (status != MPI_SUCCESS) return --open_sessions, status;
  try {
    mpi::note_session(*session);
    engage(hidden_functions());
    return status;
  } catch (...) {
    return raise_current_error(__func__, MPI_COMM_NULL);
  }
}

ALLFOLD_REPLACES int MPI_Session_finalize(MPI_Session* session) {
  const bool reports = makes_the_report();
  if (session != nullptr) mpi::forget_session(*session);
  const int status = PMPI_Session_finalize(session);
  if (status == MPI_SUCCESS) {
    --open_sessions;
    note_end(reports);
  }
  return status;
}
#endif

}  // namespace allfold::preload
