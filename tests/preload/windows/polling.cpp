// A rank that makes only window calls, and never has to wait, still lets its messages move.
#include <atomic>
#include <functional>
#include <thread>

#include "program.hpp"

namespace window_program {
namespace {

/// Rank 1's send ends only if rank 0 makes progress, and rank 0 polls until it has.
void poll_until_sent(std::atomic_ref<int> is_sent, const std::function<void()>& poll) {
  int message = rank;
  MPI_Request request = MPI_REQUEST_NULL;
  if (rank == 0) MPI_Irecv(&message, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
  PMPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) {
    is_sent = 0;
    for (; is_sent == 0; std::this_thread::yield()) poll();
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    check(message == 1);
  } else if (rank == 1) {
    while (is_sent != 0) std::this_thread::yield();
    MPI_Ssend(&message, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    is_sent = 1;
  }
  PMPI_Barrier(MPI_COMM_WORLD);
}

}  // namespace

void polling() {
  const Window flag{MPI_WIN_FLAVOR_SHARED, sizeof(int)};
  MPI_Aint size = 0;
  int unit = 0;
  int* cell = nullptr;
  MPI_Win_shared_query(flag.win, 0, &size, &unit, static_cast<void*>(&cell));
  const std::atomic_ref is_sent{*cell};
  if (rank == 0) is_sent = 1;

  const Window window{MPI_WIN_FLAVOR_ALLOCATE, 8};
  MPI_Win win = window.win;
  const int one = 1;
  int seen = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  const std::vector<std::function<void()>> locked_polls{
      [&] { MPI_Fetch_and_op(nullptr, &seen, MPI_INT, 0, 0, MPI_NO_OP, win); },
      [&] { MPI_Compare_and_swap(&one, &one, &seen, MPI_INT, 0, 0, win); },
      [&] { MPI_Accumulate(&one, 1, MPI_INT, 1, 0, 1, MPI_INT, MPI_BOR, win); },
      [&] { MPI_Win_flush(0, win); },
      [&] { MPI_Win_flush_local(0, win); },
      [&] { MPI_Win_flush_all(win); },
      [&] { MPI_Win_flush_local_all(win); },
      [&] { MPI_Win_sync(win); },
      [&] {
        MPI_Rget(&seen, 1, MPI_INT, 0, 0, 1, MPI_INT, win, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
      }};
  window.open(Epoch::lock_all);
  for (const auto& poll : locked_polls) poll_until_sent(is_sent, poll);
  window.close(Epoch::lock_all);
  poll_until_sent(is_sent, [&] {
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
    MPI_Win_unlock(0, win);
  });

  // A lone rank is always the last to arrive.
  const Window own{MPI_WIN_FLAVOR_ALLOCATE, 8, MPI_COMM_SELF};
  poll_until_sent(is_sent, [&] { MPI_Win_fence(0, own.win); });
  MPI_Win_fence(MPI_MODE_NOSUCCEED, own.win);
  poll_until_sent(is_sent, [&] {
    own.open(Epoch::post_and_test);
    own.close(Epoch::post_and_test);
  });
}

}  // namespace window_program
