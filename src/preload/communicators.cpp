// The calls on communicators that change what we keep for them.
#include "mpi/policy.hpp"
#include "preload/entry.hpp"
#include "preload/roll_call.hpp"

namespace allfold::preload {
namespace {

/// An MPI may drop the info keys that it does not know.
int take_keys(const char* function, MPI_Comm comm, MPI_Info info) {
  try {
    if (keeps_books() && !reaches_another_job(comm)) mpi::apply_info(comm, info);
    return MPI_SUCCESS;
  } catch (...) {
    return raise_current_error(function, comm);
  }
}

int free_communicator(const char* function, MPI_Comm* comm, int (*native)(MPI_Comm*)) {
  if (!keeps_books() || comm == nullptr || *comm == MPI_COMM_NULL || *comm == MPI_Comm{} ||
      *comm == MPI_COMM_WORLD || *comm == MPI_COMM_SELF) {
    return native(comm);
  }
  try {
    return mpi::CommunicatorState::free(*comm, [&] { return native(comm); });
  } catch (...) {
    return raise_current_error(function, *comm);
  }
}

}  // namespace

ALLFOLD_REPLACES int MPI_Comm_dup(MPI_Comm comm, MPI_Comm* newcomm) {
  const int status = PMPI_Comm_dup(comm, newcomm);
  try {
    if (status == MPI_SUCCESS && serves_nonblocking_calls() && !reaches_another_job(comm))
      do_own_work("set-up", [&] { mpi::CommunicatorState::of(*newcomm).set_up_early(); });
    return status;
  } catch (...) {
    return raise_current_error(__func__, comm);
  }
}

ALLFOLD_REPLACES int MPI_Comm_free(MPI_Comm* comm) {
  return free_communicator(__func__, comm, PMPI_Comm_free);
}

ALLFOLD_REPLACES int MPI_Comm_disconnect(MPI_Comm* comm) {
  return free_communicator(__func__, comm, PMPI_Comm_disconnect);
}

#ifdef ALLFOLD_HAS_SESSIONS
ALLFOLD_REPLACES int MPI_Comm_create_from_group(MPI_Group group, const char* stringtag,
                                                MPI_Info info, MPI_Errhandler errhandler,
                                                MPI_Comm* newcomm) {
  const int status = PMPI_Comm_create_from_group(group, stringtag, info, errhandler, newcomm);
  if (status == MPI_SUCCESS) after_creation_from_group(*newcomm);
  return status;
}

ALLFOLD_REPLACES int MPI_Intercomm_create_from_groups(MPI_Group local_group, int local_leader,
                                                      MPI_Group remote_group, int remote_leader,
                                                      const char* stringtag, MPI_Info info,
                                                      MPI_Errhandler errhandler,
                                                      MPI_Comm* newintercomm) {
  const int status =
      PMPI_Intercomm_create_from_groups(local_group, local_leader, remote_group, remote_leader,
                                        stringtag, info, errhandler, newintercomm);
  if (status == MPI_SUCCESS) after_creation_from_group(*newintercomm);
  return status;
}
#endif

ALLFOLD_REPLACES int MPI_Comm_set_info(MPI_Comm comm, MPI_Info info) {
  start();
  const int status = PMPI_Comm_set_info(comm, info);
  return status == MPI_SUCCESS ? take_keys("MPI_Comm_set_info", comm, info) : status;
}

ALLFOLD_REPLACES int MPI_Comm_dup_with_info(MPI_Comm comm, MPI_Info info, MPI_Comm* newcomm) {
  start();
  int status = PMPI_Comm_dup_with_info(comm, info, newcomm);
  if (status != MPI_SUCCESS) return status;
  status = take_keys("MPI_Comm_dup_with_info", *newcomm, info);
  if (status != MPI_SUCCESS) PMPI_Comm_free(newcomm);
  return status;
}

}  // namespace allfold::preload
