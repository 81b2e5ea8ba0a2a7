#pragma once

#include <mpi.h>

/// The processes that were started together. Others, from a spawn or a port, may lack the drop-in.
namespace allfold::mpi {

/// Local. Whether all processes of the communicator belong to this one's job.
bool is_within_job(MPI_Comm comm);

/// This process's rank in its job, or -1 if MPI is not running.
int own_rank_in_job();

#ifdef ALLFOLD_HAS_SESSIONS
/// Without a world, only a session can name the job's processes.
void note_session(MPI_Session session);
/// Must come before the session ends.
void forget_session(MPI_Session session);
#endif

}  // namespace allfold::mpi
