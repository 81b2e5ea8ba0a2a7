#include "cli/ranks/agreement.hpp"

#include <mpi.h>

#include <cstdlib>
#include <limits>
#include <optional>
#include <string>

#include "cli/output.hpp"
#include "cli/ranks/session.hpp"
#include "kernels/target.hpp"

namespace allfold::cli {
namespace {

/// Thrown on every rank at once. One of them has the message.
struct SharedFailure : std::exception {
  explicit SharedFailure(std::optional<std::string> text) : message{std::move(text)} {}
  std::optional<std::string> message;
};

}  // namespace

void all_or_none(FunctionRef<void()> step) {
  std::optional<std::string> message;
  try {
    step();
  } catch (const std::exception& error) {
    message = error.what();
  }

  constexpr int nobody = std::numeric_limits<int>::max();
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int first_failed = message ? rank : nobody;
  MPI_Allreduce(MPI_IN_PLACE, &first_failed, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
  if (first_failed != nobody) throw SharedFailure{first_failed == rank ? message : std::nullopt};
}

int run_on_all_ranks(FunctionRef<void()> job) {
  const MpiSession session;
  try {
    all_or_none([] { kernels::active_target(); });  // Reads, and so checks, the settings.
    job();
    // Open MPI 4's launcher may hang or crash if a rank aborts while another is in MPI_Finalize.
    MPI_Barrier(MPI_COMM_WORLD);
    return EXIT_SUCCESS;
  } catch (const SharedFailure& failure) {
    // A launcher may kill all ranks once one exits, so all clean up and the message gets out first.
    MPI_Barrier(MPI_COMM_WORLD);
    if (failure.message) print_error(*failure.message);
    MPI_Barrier(MPI_COMM_WORLD);
    return EXIT_FAILURE;
  } catch (const std::exception& error) {
    print_error(error.what());
    int size = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size > 1) MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    return EXIT_FAILURE;
  }
}

}  // namespace allfold::cli
