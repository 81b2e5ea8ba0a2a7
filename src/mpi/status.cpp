#include "mpi/status.hpp"

#include <array>

namespace allfold::mpi {
namespace {

std::string describe(int status) {
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  PMPI_Error_string(status, text.data(), &length);
  return fmt::format("MPI failed: {}", text.data());
}

}  // namespace

MpiError::MpiError(int status, bool was_raised)
    : Error{ErrorCode::mpi, describe(status)}, status_{status}, was_raised_{was_raised} {}

int error_class(ErrorCode code) {
  switch (code) {
    case ErrorCode::invalid_argument: return MPI_ERR_ARG;
    case ErrorCode::invalid_buffer: return MPI_ERR_BUFFER;
    case ErrorCode::invalid_communicator: return MPI_ERR_COMM;
    case ErrorCode::invalid_count:
    case ErrorCode::overflow: return MPI_ERR_COUNT;
    case ErrorCode::invalid_op: return MPI_ERR_OP;
    case ErrorCode::invalid_root: return MPI_ERR_ROOT;
    case ErrorCode::invalid_type: return MPI_ERR_TYPE;
    case ErrorCode::out_of_memory: return MPI_ERR_NO_MEM;
    case ErrorCode::truncated: return MPI_ERR_TRUNCATE;
    case ErrorCode::invalid_size: return MPI_ERR_SIZE;
    case ErrorCode::invalid_group: return MPI_ERR_GROUP;
    case ErrorCode::invalid_rank: return MPI_ERR_RANK;
    case ErrorCode::invalid_displacement: return MPI_ERR_DISP;
    case ErrorCode::outside_window: return MPI_ERR_RMA_RANGE;
    case ErrorCode::wrong_epoch: return MPI_ERR_RMA_SYNC;
    default: return MPI_ERR_OTHER;
  }
}

bool world_is_running() {
  int started = 0;
  int finished = 0;
  PMPI_Initialized(&started);
  PMPI_Finalized(&finished);
  return started != 0 && finished == 0;
}

void require_world() {
  if (!world_is_running()) {
    fail(ErrorCode::invalid_communicator,
         "MPI is not running: this call must come after MPI_Init and before MPI_Finalize");
  }
}

}  // namespace allfold::mpi
