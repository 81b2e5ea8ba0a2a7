// The calls that start and end MPI: to check the ABI, to report, and to drop what dies with MPI.
#include <atomic>

#include "mpi/cached_handle.hpp"
#include "mpi/communicator_state.hpp"
#include "mpi/pass_through.hpp"
#include "mpi/status.hpp"
#include "preload/entry.hpp"
#include "preload/requests.hpp"

namespace allfold::preload {
namespace {

constinit std::atomic<int> open_sessions{0};

/// After the world or a session has ended, as attribute destructors may have made more calls.
/// `rank` is this process's rank in the job, if a report is wanted.
void note_end(int rank) {
  if (open_sessions > 0 || mpi::world_is_running()) return;
  if (rank == 0) print_report();
  forget_requests();
  mpi::forget_user_ops();
  mpi::forget_plain_pairs();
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
  int rank = -1;
  if (start().report && mpi::world_is_running()) PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const int status = PMPI_Finalize();
  note_end(rank);
  return status;
}

#ifdef ALLFOLD_HAS_SESSIONS
ALLFOLD_REPLACES int MPI_Session_init(MPI_Info info, MPI_Errhandler errhandler,
                                      MPI_Session* session) {
  start();
  ++open_sessions;  // Before MPI's own count, so that another thread's end is not the last.
  const int status = PMPI_Session_init(info, errhandler, session);
  if (status != MPI_SUCCESS) --open_sessions;
  return status;
}

ALLFOLD_REPLACES int MPI_Session_finalize(MPI_Session* session) {
  int rank = -1;
  MPI_Group job = MPI_GROUP_NULL;
  if (start().report && session != nullptr && *session != MPI_SESSION_NULL &&
      PMPI_Group_from_session_pset(*session, "mpi://WORLD", &job) == MPI_SUCCESS) {
    PMPI_Group_rank(job, &rank);
    PMPI_Group_free(&job);
  }
  const int status = PMPI_Session_finalize(session);
  if (status == MPI_SUCCESS) {
    --open_sessions;
    note_end(rank);
  }
  return status;
}
#endif

}  // namespace allfold::preload
