#include "preload/roll_call.hpp"

#include <chrono>
#include <cstdlib>

#include "mpi/diagnosis/settings_vote.hpp"
#include "mpi/job.hpp"
#include "mpi/mpich_rules.hpp"
#include "mpi/private_self.hpp"
#include "mpi/progress.hpp"
#include "mpi/status.hpp"
#include "mpi/tuning_table.hpp"
#include "preload/entry.hpp"

namespace allfold::preload {
namespace {

constinit std::atomic<bool> has_met_world{false};

[[noreturn]] void end_job(std::string_view cause) {
  fmt::print(stderr, "allfold: {}\n", cause);
  std::_Exit(EXIT_FAILURE);
}

/// A large job may take long to make its first connections.
std::chrono::duration<double> patience_with(MPI_Comm comm) {
  int ranks = 0;
  mpi::check(PMPI_Comm_size(comm, &ranks));
  return start().timeout.count() > 0 ? std::max(start().timeout, {std::chrono::seconds{1}})
                                     : std::chrono::duration<double>{10 + ranks / 100};
}

/// The functions that are hidden on any rank.
FunctionBits call_the_roll(MPI_Comm comm) {
  constexpr std::uint64_t password = 0x616c6c666f6c6421;
  const std::array own{password, ~password, hidden_functions()};
  std::array<std::uint64_t, own.size()> all{};
  MPI_Request request = MPI_REQUEST_NULL;
  mpi::check(
      PMPI_Iallreduce(own.data(), all.data(), own.size(), MPI_UINT64_T, MPI_BOR, comm, &request));
  const auto patience = patience_with(comm);
  if (!mpi::comes_true_within(patience, [&] { return mpi::has_completed(request); }) ||
      all[0] != own[0] || all[1] != own[1]) {
    end_job(fmt::format(
        "not all ranks answered within {} s of MPI's start. Every rank must run under `allfold "
        "run`, and a profiler must be on all ranks or on none. If the start is only slow, set "
        "ALLFOLD_TIMEOUT.",
        patience.count()));
  }
  return all[2];
}

}  // namespace

int after_init(int status) {
  // Some Fortran bindings call the C function, and so come here twice.
  if (status != MPI_SUCCESS || has_met_world.exchange(true)) return status;
  try {
    engage(call_the_roll(MPI_COMM_WORLD));
    mpi::diagnosis::require_same_settings(MPI_COMM_WORLD);
    mpi::share_table(MPI_COMM_WORLD);
    if (mpi::is_mpich) mpi::private_self();  // Before the program can use up the contexts.
    if (serves_nonblocking_calls())
      do_own_work("set-up", [] { mpi::CommunicatorState::of(MPI_COMM_WORLD).set_up_early(); });
    return status;
  } catch (const Error& error) {
    fmt::print(stderr, "allfold: {}\n", error.what());
    PMPI_Finalize();  // Every rank is here, and an abort could lose the message.
    std::_Exit(EXIT_FAILURE);
  } catch (...) {
    return raise_current_error("MPI_Init", MPI_COMM_WORLD);
  }
}

void after_creation_from_group(MPI_Comm comm) {
  if (comm == MPI_COMM_NULL || has_met_world || !keeps_books()) return;
  try {
    if (!mpi::is_within_job(comm)) return;
    // Other communicators may already be in use, so it is too late to follow the others.
    if ((call_the_roll(comm) & ~hidden_functions()) != 0)
      end_job("with sessions, a profiler must be on all ranks or on none");
    int is_inter = 0;
    mpi::check(PMPI_Comm_test_inter(comm, &is_inter));
    if (is_inter == 0) mpi::diagnosis::require_same_settings(comm);
  } catch (const std::exception& error) {
    end_job(error.what());
  }
}

}  // namespace allfold::preload
