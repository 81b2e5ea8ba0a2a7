#include "mpi/job.hpp"

#include <map>
#include <mutex>

#include "mpi/status.hpp"

namespace allfold::mpi {
namespace {

class OwnedGroup {
 public:
  OwnedGroup() = default;
  OwnedGroup(const OwnedGroup&) = delete;
  OwnedGroup& operator=(const OwnedGroup&) = delete;
  ~OwnedGroup() {
    if (handle != MPI_GROUP_NULL && handle != MPI_GROUP_EMPTY) PMPI_Group_free(&handle);
  }

  MPI_Group handle = MPI_GROUP_NULL;
};

#ifdef ALLFOLD_HAS_SESSIONS
constinit std::mutex sessions_mutex;

std::map<MPI_Session, OwnedGroup>& jobs_by_session() {
  // Never destroyed: a program may call MPI from an exit handler.
  static auto* const groups = new std::map<MPI_Session, OwnedGroup>;
  return *groups;
}
#endif

/// Gives `otherwise` if MPI is not running.
template <class Result>
Result ask_job(Result otherwise, const auto& question) {
  if (world_is_running()) {
    OwnedGroup world;
    check(PMPI_Comm_group(MPI_COMM_WORLD, &world.handle));
    return question(world.handle);
  }
#ifdef ALLFOLD_HAS_SESSIONS
  const std::scoped_lock lock{sessions_mutex};
  if (!jobs_by_session().empty()) return question(jobs_by_session().begin()->second.handle);
#endif
  return otherwise;
}

bool job_includes(MPI_Group job, decltype(PMPI_Comm_group)* group_of, MPI_Comm comm) {
  OwnedGroup members;
  check(group_of(comm, &members.handle));
  if (members.handle == job) return true;  // The difference takes quadratic time in Open MPI.
  OwnedGroup outsiders;
  int count = 0;
  check(PMPI_Group_difference(members.handle, job, &outsiders.handle));
  check(PMPI_Group_size(outsiders.handle, &count));
  return count == 0;
}

}  // namespace

bool is_within_job(MPI_Comm comm) {
  int is_inter = 0;
  check(PMPI_Comm_test_inter(comm, &is_inter));
  return ask_job(false, [&](MPI_Group job) {
    return job_includes(job, PMPI_Comm_group, comm) &&
           (is_inter == 0 || job_includes(job, PMPI_Comm_remote_group, comm));
  });
}

int own_rank_in_job() {
  return ask_job(-1, [](MPI_Group job) {
    int rank = -1;
    PMPI_Group_rank(job, &rank);
    return rank;
  });
}

#ifdef ALLFOLD_HAS_SESSIONS
void note_session(MPI_Session session) {
  const std::scoped_lock lock{sessions_mutex};
  if (PMPI_Group_from_session_pset(session, "mpi://WORLD", &jobs_by_session()[session].handle) !=
      MPI_SUCCESS) {
    jobs_by_session().erase(session);
  }
}

void forget_session(MPI_Session session) {
  const std::scoped_lock lock{sessions_mutex};
  jobs_by_session().erase(session);
}
#endif

}  // namespace allfold::mpi
