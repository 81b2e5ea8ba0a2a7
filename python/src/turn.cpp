#include "turn.hpp"

#include <algorithm>
#include <bit>
#include <vector>

#include "core/error.hpp"

namespace allfold::python {
namespace {

/// MPI_Comm is a pointer in Open MPI, and an int in MPICH.
using HandleBits = std::conditional_t<sizeof(MPI_Comm) == 4, std::uint32_t, std::uintptr_t>;

/// The communicators that are in a collective. The GIL guards the list, which is never destroyed,
/// as a daemon thread may outlive static objects.
std::vector<MPI_Comm>& in_use() {
  static auto* const list = new std::vector<MPI_Comm>;
  return *list;
}

bool is_initialized() {
  int flag = 0;
  PMPI_Initialized(&flag);
  return flag != 0;
}

MPI_Comm usable(Handle handle) {
  require_running_mpi();
  const auto comm = std::bit_cast<MPI_Comm>(static_cast<HandleBits>(handle));
  if (handle == 0 || comm == MPI_COMM_NULL) {
    fail(ErrorCode::invalid_communicator, "comm is MPI.COMM_NULL, or has been freed");
  }
  if (std::ranges::find(in_use(), comm) != in_use().end()) {
    fail(ErrorCode::mpi,
         "another thread is in a collective on comm: give each thread its own Dup()");
  }
  return comm;
}

}  // namespace

void require_running_mpi() {
  int is_finalized = 0;
  PMPI_Finalized(&is_finalized);
  if (is_finalized != 0) fail(ErrorCode::mpi, "MPI has been finalized");
  if (!is_initialized()) fail(ErrorCode::mpi, "MPI has not been initialized: call MPI.Init()");
}

Turn::Turn(Handle handle) : comm_{usable(handle)} { in_use().push_back(comm_.handle()); }

Turn::~Turn() { std::erase(in_use(), comm_.handle()); }

void bind_library(nanobind::module_& module) {
  module.attr("world") = std::bit_cast<HandleBits>(MPI_Comm{MPI_COMM_WORLD});
  module.def("check", [](Handle handle) { const Turn turn{handle}; });
}

}  // namespace allfold::python
