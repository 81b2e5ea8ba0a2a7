#include "mpi/network/link.hpp"

#include "mpi/agreement.hpp"
#include "mpi/mpich_rules.hpp"
#include "mpi/private_self.hpp"
#include "schedule/table.hpp"

namespace allfold::mpi {
namespace {

constinit Quota links_per_process{Link::cap};

bool has_a_context_to_spare() {
  static std::mutex in_use;
  const std::scoped_lock lock{in_use};
  MPI_Comm trial = MPI_COMM_NULL;
  return private_self() == MPI_COMM_NULL || (PMPI_Comm_dup(private_self(), &trial) == MPI_SUCCESS &&
                                             PMPI_Comm_free(&trial) == MPI_SUCCESS);
}

int largest_tag_here() {
  constexpr int promised = 32767;
  const int* largest = nullptr;
  int is_set = 0;
  if (world_is_running())
    check(PMPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, static_cast<void*>(&largest), &is_set));
  return is_set != 0 ? *largest : promised;
}

}  // namespace

// A failure to make the twin is not the user's error. But on MPICH, what looks like the fatal
// handler may be none, which no call can restore. There we ask beforehand.
MPI_Comm create_twin(MPI_Comm parent) {
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  check(PMPI_Comm_get_errhandler(parent, &handler));
  const bool swaps = !is_mpich || parent == MPI_COMM_WORLD || handler != MPI_ERRORS_ARE_FATAL;
  MPI_Comm twin = MPI_COMM_NULL;
  if (!is_mpich || all_agree(parent, swaps || has_a_context_to_spare())) {
    MPI_Group group = MPI_GROUP_NULL;
    check(PMPI_Comm_group(parent, &group));
    if (swaps) PMPI_Comm_set_errhandler(parent, MPI_ERRORS_RETURN);
    if (PMPI_Comm_create(parent, group, &twin) != MPI_SUCCESS) twin = MPI_COMM_NULL;
    if (swaps) PMPI_Comm_set_errhandler(parent, handler);
    PMPI_Group_free(&group);
  }
  PMPI_Errhandler_free(&handler);
  if (twin != MPI_COMM_NULL) PMPI_Comm_set_errhandler(twin, MPI_ERRORS_RETURN);
  return twin;
}

std::unique_ptr<Link> Link::open(MPI_Comm parent, bool obeys_cap) {
  Quota::Ticket ticket = links_per_process.take();
  const int largest_tag = lowest_of(parent, obeys_cap && !ticket ? 0 : largest_tag_here());
  if (largest_tag == 0) return nullptr;
  MPI_Comm twin = create_twin(parent);
  std::unique_ptr<Link> link;
  const auto make = [&] {
    if (twin != MPI_COMM_NULL) link = std::make_unique<Link>(std::move(ticket), twin, largest_tag);
    return link != nullptr;
  };
  if (succeeds_everywhere(parent, make)) return link;
  if (!link && twin != MPI_COMM_NULL) PMPI_Comm_free(&twin);
  return nullptr;
}

// The scratch memory is reserved now, while the whole team can still do without. Only the pages
// that a call touches become resident.
Link::Link(Quota::Ticket ticket, MPI_Comm comm, int largest_tag)
    : ticket_{std::move(ticket)},
      comm_{comm},
      scratch_{schedule::scratch_budget},
      messages_{comm, largest_tag} {}

// A later communicator with the same context could receive what is left on this one.
Link::~Link() {
  if (!messages_.has_any_rank_given_up()) PMPI_Comm_free(&comm_);
}

}  // namespace allfold::mpi
