/* An MPI program with no world. With the argument "twice" it starts MPI again after its end, and
 * with "idle" it does so and nothing else. */
#include <mpi.h>
#include <string.h>

#ifdef ALLFOLD_HAS_SESSIONS
/* Uses each kind of handle that Allfold keeps: both attribute keys, and an op. */
static int sums_are_right(MPI_Session session) {
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Datatype pair = MPI_DATATYPE_NULL;
  MPI_Request request = MPI_REQUEST_NULL;
  int ranks = 0;
  MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
  MPI_Comm_create_from_group(group, "sums", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
  MPI_Comm_size(comm, &ranks);
  MPI_Type_contiguous(2, MPI_UNSIGNED_CHAR, &pair);
  MPI_Type_commit(&pair);
  unsigned char bytes[2] = {1, 200};
  MPI_Iallreduce(MPI_IN_PLACE, bytes, 1, pair, MPI_SUM, comm, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  for (int round = 0; round < 40; ++round)
    MPI_Allreduce(MPI_IN_PLACE, bytes, 1, pair, MPI_MAX, comm);
  MPI_Type_free(&pair);
  MPI_Comm_free(&comm);
  MPI_Group_free(&group);
  return bytes[0] == ranks && bytes[1] == (unsigned char)(200 * ranks);
}

int main(int argc, char** argv) {
  const int is_idle = argc > 1 && strcmp(argv[1], "idle") == 0;
  for (int left = argc; left > 0; --left) {
    MPI_Session sessions[2];
    for (int index = 0; index < 2; ++index) {
      MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &sessions[index]);
    }
    for (int index = 0; index < 2; ++index) {
      if (!is_idle && !sums_are_right(sessions[index])) return 1;
      MPI_Session_finalize(&sessions[index]);
    }
  }
  return 0;
}
#else
int main(void) { return 77; }
#endif
