// Bad input gives the right class, calls the right handler once, and changes nothing.
#include <cstdio>
#include <utility>

#include "program.hpp"

namespace window_program {
namespace {

std::vector<int> window_errors;
std::vector<int> communicator_errors;

// NOLINTBEGIN(readability-non-const-parameter, cert-dcl50-cpp)
void on_window_error(MPI_Win* /*win*/, int* status, ...) { window_errors.push_back(*status); }
void on_comm_error(MPI_Comm* /*comm*/, int* status, ...) { communicator_errors.push_back(*status); }
// NOLINTEND(readability-non-const-parameter, cert-dcl50-cpp)

void expect_error(int status, int wanted, std::vector<int>& handled = window_errors,
                  std::source_location where = std::source_location::current()) {
#if defined(MPICH_NUMVERSION) && MPICH_NUMVERSION >= 50000000
  // Once a handler of the program's has had its error, the call itself reports success.
  if (status == MPI_SUCCESS && !handled.empty()) status = handled[0];
#endif
  int found = MPI_SUCCESS;
  MPI_Error_class(status, &found);
  if (found != wanted) std::fprintf(stderr, "the class is %d, not %d\n", found, wanted);
  check(found == wanted, where);
  check(std::exchange(handled, {}) == std::vector{status}, where);
  check(window_errors.empty() && communicator_errors.empty(), where);
}

void catch_errors(MPI_Win win) {
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Win_create_errhandler(on_window_error, &handler);
  MPI_Win_set_errhandler(win, handler);
  MPI_Errhandler_free(&handler);
}

constexpr int cell_count = 8;

/// A forwarded type must be checked as well as a served one.
template <class T>
void check_bad_accesses(const Window& window, Epoch epoch, MPI_Datatype type, bool has_bounds) {
  const std::array<T, 4> ones{1, 1, 1, 1};
  T seen = -7;
  const auto add = [&](int target, MPI_Aint offset, int count, MPI_Datatype target_type) {
    return MPI_Accumulate(ones.data(), 4, type, target, window.start + offset, count, target_type,
                          MPI_SUM, window.win);
  };
  const std::array starts{0, 1};
  MPI_Datatype overlapping = MPI_DATATYPE_NULL;
  MPI_Type_create_indexed_block(2, 2, starts.data(), type, &overlapping);
  MPI_Type_commit(&overlapping);
  constexpr MPI_Aint end = cell_count * sizeof(int);
  expect_error(add(0, 0, 4, type), MPI_ERR_RMA_SYNC);
  window.open(epoch);
  if (has_bounds) {
    expect_error(add(0, end - 3 * MPI_Aint{sizeof(T)}, 4, type), MPI_ERR_RMA_RANGE);
    expect_error(MPI_Fetch_and_op(ones.data(), &seen, type, 0, end, MPI_SUM, window.win),
                 MPI_ERR_RMA_RANGE);
    expect_error(add(0, -4, 4, type), MPI_ERR_DISP);
  }
  expect_error(add(ranks, 0, 4, type), MPI_ERR_RANK);
  expect_error(add(-77, 0, 4, type), MPI_ERR_RANK);
  expect_error(add(0, 0, 4, MPI_FLOAT), MPI_ERR_TYPE);
  expect_error(add(0, 0, 1, overlapping), MPI_ERR_TYPE);
  expect_error(add(0, 0, 4, MPI_DATATYPE_NULL), MPI_ERR_TYPE);
  expect_error(add(0, 0, -4, type), MPI_ERR_COUNT);
  expect_error(MPI_Fetch_and_op(ones.data(), &seen, type, 0, window.start, MPI_MINLOC, window.win),
               MPI_ERR_OP);
  if (epoch == Epoch::shared_lock) expect_error(add(1, 0, 4, type), MPI_ERR_RMA_SYNC);
  check(add(MPI_PROC_NULL, 0, 4, type) == MPI_SUCCESS);
  window.close(epoch);
  MPI_Type_free(&overlapping);
  check(seen == -7);
  for (int cell = 0; cell < cell_count; ++cell) check(window.cells<int>()[cell] == 0);
}

}  // namespace

void bad_accesses() {
  for (const int flavor : flavors) {
    const Window window{flavor, cell_count * sizeof(int)};
    catch_errors(window.win);
    const bool has_bounds = flavor != MPI_WIN_FLAVOR_DYNAMIC;
    for (const Epoch epoch : {Epoch::fence, Epoch::post_and_wait, Epoch::shared_lock}) {
      check_bad_accesses<short>(window, epoch, MPI_SHORT, has_bounds);
      check_bad_accesses<int>(window, epoch, MPI_INT, has_bounds);
    }
  }
}

void bad_pointers() {
  MPI_Comm world = MPI_COMM_WORLD;
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Comm_create_errhandler(on_comm_error, &handler);
  MPI_Comm_set_errhandler(world, handler);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);  // Since MPI 4, for calls without an object.
  MPI_Errhandler_free(&handler);
  short cell = 1;
  MPI_Win win = MPI_WIN_NULL;
  std::vector<int>& on_world = communicator_errors;
  expect_error(MPI_Win_create(&cell, 2, 1, MPI_INFO_NULL, world, nullptr), MPI_ERR_ARG, on_world);
  expect_error(MPI_Win_create(&cell, -2, 1, MPI_INFO_NULL, world, &win), MPI_ERR_SIZE, on_world);
  expect_error(MPI_Win_create(&cell, 2, 1, MPI_INFO_NULL, MPI_COMM_NULL, &win), MPI_ERR_COMM,
               on_world);
  expect_error(MPI_Win_allocate(2, 1, MPI_INFO_NULL, world, nullptr, &win), MPI_ERR_ARG, on_world);
  expect_error(MPI_Win_create_dynamic(MPI_INFO_NULL, world, nullptr), MPI_ERR_ARG, on_world);
  expect_error(MPI_Win_free(nullptr), MPI_ERR_ARG, on_world);
  expect_error(MPI_Win_fence(0, MPI_WIN_NULL), MPI_ERR_WIN, on_world);

  Window window{MPI_WIN_FLAVOR_ALLOCATE, 8};
  win = window.win;
  catch_errors(win);
  expect_error(MPI_Win_test(win, nullptr), MPI_ERR_ARG);
  expect_error(MPI_Win_complete(win), MPI_ERR_RMA_SYNC);
  expect_error(MPI_Win_wait(win), MPI_ERR_RMA_SYNC);
  expect_error(MPI_Win_unlock(0, win), MPI_ERR_RMA_SYNC);
  window.open(Epoch::lock_all);
  expect_error(MPI_Raccumulate(&cell, 1, MPI_SHORT, 0, 0, 1, MPI_SHORT, MPI_SUM, win, nullptr),
               MPI_ERR_ARG);
  expect_error(MPI_Fetch_and_op(nullptr, &cell, MPI_SHORT, 0, 0, MPI_SUM, win), MPI_ERR_BUFFER);
  expect_error(MPI_Fetch_and_op(&cell, nullptr, MPI_SHORT, 0, 0, MPI_SUM, win), MPI_ERR_BUFFER);
  short seen = 0;
  expect_error(MPI_Compare_and_swap(&cell, nullptr, &seen, MPI_SHORT, 0, 0, win), MPI_ERR_BUFFER);
#ifndef OPEN_MPI
  // A window that cannot be freed yet is still ours.
  expect_error(MPI_Win_free(&window.win), MPI_ERR_RMA_SYNC);
#endif
  expect_error(MPI_Fetch_and_op(&cell, &seen, MPI_SHORT, 0, 8, MPI_SUM, win), MPI_ERR_RMA_RANGE);
  check(MPI_Fetch_and_op(&cell, &seen, MPI_SHORT, 0, 0, MPI_NO_OP, win) == MPI_SUCCESS);
  window.close(Epoch::lock_all);
  check(window.cells<short>()[0] == 0);
  MPI_Comm_set_errhandler(world, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
}

}  // namespace window_program
