#include "cli/session.hpp"

#include <mpi.h>

#include <charconv>
#include <cstdlib>
#include <cstring>

#include "core/error.hpp"

namespace allfold::cli {

int launched_processes() {
  for (const char* variable : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}) {
    int size = 0;
    if (const char* text = std::getenv(variable)) {
      std::from_chars(text, text + std::strlen(text), size);
    }
    if (size > 1) return size;
  }
  return 1;
}

MpiSession::MpiSession() {
  const int launched = launched_processes();
  MPI_Init(nullptr, nullptr);
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (size == 1 && launched > 1) {
    MPI_Finalize();
    fail(ErrorCode::mpi,
         "the launcher started {} processes, but each is alone: it belongs to another MPI. "
         "Use the mpiexec of the MPI that `allfold info` names",
         launched);
  }
}

MpiSession::~MpiSession() { MPI_Finalize(); }

}  // namespace allfold::cli
