#include "cli/ranks/session.hpp"

#include <mpi.h>

#include "mpi/launcher.hpp"

namespace allfold::cli {

MpiSession::MpiSession() {
  MPI_Init(nullptr, nullptr);
  try {
    mpi::require_launched_ranks();
  } catch (...) {
    MPI_Finalize();
    throw;
  }
}

MpiSession::~MpiSession() { MPI_Finalize(); }

}  // namespace allfold::cli
