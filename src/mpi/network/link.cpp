#include "mpi/network/link.hpp"

#include "mpi/status.hpp"
#include "mpi/topology.hpp"

namespace allfold::mpi {
namespace {

constinit Quota links_per_process{Link::cap};

}  // namespace

MPI_Comm create_twin(MPI_Comm parent) {
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  check(PMPI_Comm_group(parent, &group));
  check(PMPI_Comm_get_errhandler(parent, &handler));
  // A failure to make the twin is not the user's error.
  PMPI_Comm_set_errhandler(parent, MPI_ERRORS_RETURN);
  MPI_Comm twin = MPI_COMM_NULL;
  const int status = PMPI_Comm_create(parent, group, &twin);
  PMPI_Comm_set_errhandler(parent, handler);
  PMPI_Errhandler_free(&handler);
  PMPI_Group_free(&group);
  if (status != MPI_SUCCESS) return MPI_COMM_NULL;
  PMPI_Comm_set_errhandler(twin, MPI_ERRORS_RETURN);
  return twin;
}

std::unique_ptr<Link> Link::open(MPI_Comm parent, bool obeys_cap) {
  Quota::Ticket ticket = links_per_process.take();
  if (obeys_cap && !all_agree(parent, ticket != nullptr)) return nullptr;
  auto link = std::make_unique<Link>(std::move(ticket), create_twin(parent));
  if (!all_agree(parent, link->handle() != MPI_COMM_NULL)) link.reset();
  return link;
}

Link::~Link() {
  if (comm_ != MPI_COMM_NULL) PMPI_Comm_free(&comm_);
}

}  // namespace allfold::mpi
