// Every replaced call, next to the MPI's own, and from several threads.
#include <algorithm>
#include <thread>

#include "program.hpp"

namespace window_program {
namespace {

/// Each call adds 1 to this rank's cell, and those that fetch see all the earlier ones.
template <class T>
void check_calls(const Window& window, Epoch epoch, MPI_Datatype type) {
  MPI_Win win = window.win;
  const MPI_Aint at = window.start + rank * static_cast<MPI_Aint>(sizeof(T));
  for (int cell = 0; cell < ranks; ++cell) window.cells<T>()[cell] = 0;
  const T one = 1;
  const T three = 3;
  const T four = 4;
  std::array<T, 6> seen{};
  std::array<T, 6> expected{1, 2, 3};
  T total = 4;
  window.open(epoch);
  MPI_Accumulate(&one, 1, type, 0, at, 1, type, MPI_SUM, win);
  MPI_Get_accumulate(&one, 1, type, seen.data(), 1, type, 0, at, 1, type, MPI_SUM, win);
  MPI_Fetch_and_op(&one, &seen[1], type, 0, at, MPI_SUM, win);
  if (epoch >= Epoch::exclusive_lock) MPI_Win_flush(0, win);
  MPI_Compare_and_swap(&four, &three, &seen[2], type, 0, at, win);
  std::array<MPI_Request, 2> requests{};
  if (epoch >= Epoch::exclusive_lock) {
    MPI_Win_flush(0, win);
    MPI_Raccumulate(&one, 1, type, 0, at, 1, type, MPI_SUM, win, requests.data());
    MPI_Rget_accumulate(&one, 1, type, &seen[3], 1, type, 0, at, 1, type, MPI_SUM, win,
                        &requests[1]);
    check(requests[0] != MPI_REQUEST_NULL && requests[1] != MPI_REQUEST_NULL);
    for (MPI_Request& request : requests) MPI_Wait(&request, MPI_STATUS_IGNORE);
    check(seen[3] == (expected[3] = 5));
    total = 6;
#ifdef ALLFOLD_HAS_LARGE_COUNTS
    MPI_Accumulate_c(&one, 1, type, 0, at, 1, type, MPI_SUM, win);
    MPI_Get_accumulate_c(&one, 1, type, &seen[4], 1, type, 0, at, 1, type, MPI_SUM, win);
    MPI_Raccumulate_c(&one, 1, type, 0, at, 1, type, MPI_SUM, win, requests.data());
    MPI_Rget_accumulate_c(&one, 1, type, &seen[5], 1, type, 0, at, 1, type, MPI_SUM, win,
                          &requests[1]);
    for (MPI_Request& request : requests) MPI_Wait(&request, MPI_STATUS_IGNORE);
    expected[4] = 7;
    expected[5] = 9;
    total = 10;
#endif
  }
  window.close(epoch);
  check(seen == expected);
  for (int cell = 0; cell < ranks && rank == 0; ++cell) check(window.cells<T>()[cell] == total);
}

/// Only the last rank makes native calls, and only in some epochs, so that the others cannot tell
/// from their own calls which fences the MPI must see.
void check_puts_and_gets(const Window& window, bool asserts) {
  MPI_Win win = window.win;
  const auto fence = [&](int assertions) { MPI_Win_fence(asserts ? assertions : 0, win); };
  const auto add = [&](const short& amount) {
    MPI_Accumulate(&amount, 1, MPI_SHORT, 0, window.start, 1, MPI_SHORT, MPI_SUM, win);
  };
  const bool is_last = rank == ranks - 1;
  const short one = 1;
  const short first = asserts ? 500 : 700;
  short seen = 0;
  fence(MPI_MODE_NOPRECEDE);
  if (is_last) MPI_Put(&first, 1, MPI_SHORT, 0, window.start, 1, MPI_SHORT, win);
  fence(MPI_MODE_NOSTORE);
  add(one);
  fence(MPI_MODE_NOSTORE | MPI_MODE_NOPUT);
  if (is_last) MPI_Get(&seen, 1, MPI_SHORT, 0, window.start, 1, MPI_SHORT, win);
  fence(MPI_MODE_NOSTORE | MPI_MODE_NOSUCCEED);
  check(!is_last || seen == first + ranks);
  fence(MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED);
  fence(MPI_MODE_NOPRECEDE);
  add(one);
  fence(0);
  add(one);
  if (is_last) MPI_Put(&first, 1, MPI_SHORT, 0, window.start + 2, 1, MPI_SHORT, win);
  fence(MPI_MODE_NOPUT);
  check(rank != 0 || window.cells<short>()[1] == first);
  fence(0);
  add(one);
  fence(MPI_MODE_NOSUCCEED);
  check(rank != 0 || window.cells<short>()[0] == first + 4 * ranks);
}

/// A put and a get of the request forms see a served accumulate, and it sees them.
void check_requested_put_and_get(const Window& window) {
  const MPI_Aint at = window.start + 2L * rank;
  const short three = 3;
  short seen = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  window.open(Epoch::lock_all);
  MPI_Rput(&three, 1, MPI_SHORT, 0, at, 1, MPI_SHORT, window.win, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Win_flush(0, window.win);
  MPI_Accumulate(&three, 1, MPI_SHORT, 0, at, 1, MPI_SHORT, MPI_PROD, window.win);
  MPI_Win_flush(0, window.win);
  MPI_Rget(&seen, 1, MPI_SHORT, 0, at, 1, MPI_SHORT, window.win, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  window.close(Epoch::lock_all);
  check(seen == 9);
}

void add_one(MPI_Win win) {
  static const short one = 1;
  MPI_Accumulate(&one, 1, MPI_SHORT, 0, 0, 1, MPI_SHORT, MPI_SUM, win);
}

}  // namespace

void every_call() {
  for (const int flavor : flavors) {
    const Window window{flavor, 64};
    for (const Epoch epoch : epochs) {
      check_calls<short>(window, epoch, MPI_SHORT);
      check_calls<int>(window, epoch, MPI_INT);
    }
  }
#ifdef ALLFOLD_HAS_LARGE_COUNTS
  std::array<MPI_Win, 3> wins{};
  std::array<short, 1> own{};
  std::array<short*, 3> bases{own.data()};
  MPI_Win_create_c(own.data(), 2, 2, MPI_INFO_NULL, MPI_COMM_WORLD, wins.data());
  MPI_Win_allocate_c(2, 2, MPI_INFO_NULL, MPI_COMM_WORLD, static_cast<void*>(&bases[1]), &wins[1]);
  MPI_Win_allocate_shared_c(2, 2, MPI_INFO_NULL, MPI_COMM_WORLD, static_cast<void*>(&bases[2]),
                            &wins[2]);
  for (std::size_t index = 0; index < wins.size(); ++index) {
    const short first = 40;
    short seen = 0;
    MPI_Win_fence(0, wins[index]);
    if (rank == 1) MPI_Put_c(&first, 1, MPI_SHORT, 0, 0, 1, MPI_SHORT, wins[index]);
    MPI_Win_fence(0, wins[index]);
    add_one(wins[index]);
    MPI_Win_fence(0, wins[index]);
    MPI_Get_c(&seen, 1, MPI_SHORT, 0, 0, 1, MPI_SHORT, wins[index]);
    MPI_Win_fence(0, wins[index]);
    check(seen == first + ranks && (rank != 0 || *bases[index] == seen));
    MPI_Win_free(&wins[index]);
  }
#endif
}

void puts_and_gets() {
  for (const int flavor : flavors) {
    const Window window{flavor, 64};
    for (const bool asserts : {false, true}) check_puts_and_gets(window, asserts);
    check_requested_put_and_get(window);
  }
}

/// Once its request is complete, a get has its data, and a put no longer reads its buffer.
void requests_with_holes() {
  constexpr int block = 2000;
  constexpr int count = 100 * block;
  MPI_Datatype spaced = MPI_DATATYPE_NULL;
  MPI_Type_vector(count / block, block, 2 * block, MPI_INT, &spaced);
  MPI_Type_commit(&spaced);
  struct Side {
    int count;
    MPI_Datatype type;
    int last;
  };
  const Side dense{count, MPI_INT, count - 1};
  const Side sparse{1, spaced, 2 * count - block - 1};
  for (const int flavor : flavors) {
    const Window window{flavor, sizeof(int) * 2 * count};
    int round = 0;
    for (const auto& [here, there] :
         {std::pair{dense, sparse}, {sparse, dense}, {sparse, sparse}}) {
      std::vector<int> buffer(std::size_t{2} * count, ++round);
      MPI_Request request = MPI_REQUEST_NULL;
      window.open(Epoch::lock_all);
      if (rank == 1) {
        MPI_Rput(buffer.data(), here.count, here.type, 0, window.start, there.count, there.type,
                 window.win, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        std::ranges::fill(buffer, -1);
        MPI_Win_flush(0, window.win);
        MPI_Rget(buffer.data(), here.count, here.type, 0, window.start, there.count, there.type,
                 window.win, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        check(std::ranges::count(buffer, round) == count);
        check(buffer[here.last] == round);
      }
      window.close(Epoch::lock_all);
      check(rank != 0 || window.cells<int>()[there.last] == round);
    }
  }
  MPI_Type_free(&spaced);
}

/// One thread's long accumulate under a lock does not keep another from locking another target.
void locks_of_threads() {
  constexpr int count = 4096;
  constexpr int rounds = 100;
  const Window window{MPI_WIN_FLAVOR_CREATE, sizeof(short) * 2 * count};
  MPI_Datatype spaced = MPI_DATATYPE_NULL;
  MPI_Type_vector(count, 1, 2, MPI_SHORT, &spaced);
  MPI_Type_commit(&spaced);
  window.open(Epoch::shared_lock);
  if (rank == 1) {
    const std::jthread locker{[&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, window.win);
        MPI_Win_unlock(1, window.win);
        std::this_thread::yield();
      }
    }};
    const std::vector<short> ones(count, 1);
    for (int round = 0; round < rounds; ++round)
      MPI_Accumulate(ones.data(), count, MPI_SHORT, 0, 0, 1, spaced, MPI_SUM, window.win);
  }
  window.close(Epoch::shared_lock);
  check(rank != 0 || window.cells<short>()[2 * count - 2] == rounds);
  MPI_Type_free(&spaced);
}

void flavor_attributes() {
  for (const int flavor : flavors) {
    const Window window{flavor, 24};
    const auto attribute = [&](int key) {
      void* value = nullptr;
      int is_set = 0;
      MPI_Win_get_attr(window.win, key, static_cast<void*>(&value), &is_set);
      check(is_set != 0);
      return value;
    };
    check(*static_cast<int*>(attribute(MPI_WIN_CREATE_FLAVOR)) == flavor);
    if (flavor == MPI_WIN_FLAVOR_DYNAMIC) continue;
    check(attribute(MPI_WIN_BASE) == window.base);
    check(*static_cast<MPI_Aint*>(attribute(MPI_WIN_SIZE)) == 24);
  }
  // The same question to a window of ours and to one of the MPI's.
  const auto query = [](MPI_Win win) {
    MPI_Aint size = 0;
    int unit = 0;
    void* base = nullptr;
    int error_class = 0;
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Error_class(MPI_Win_shared_query(win, rank, &size, &unit, static_cast<void*>(&base)),
                    &error_class);
    return error_class;
  };
  MPI_Win native = MPI_WIN_NULL;
  void* base = nullptr;
  PMPI_Win_allocate(24, 1, MPI_INFO_NULL, MPI_COMM_WORLD, static_cast<void*>(&base), &native);
  check(query(Window{MPI_WIN_FLAVOR_ALLOCATE, 24}.win) == query(native));
  check(query(Window{MPI_WIN_FLAVOR_SHARED, 24}.win) == MPI_SUCCESS);
  MPI_Win_free(&native);
}

/// The window is made behind the drop-in's back, most likely with the handle of one just freed.
void unknown_windows() {
  {
    const Window freed{MPI_WIN_FLAVOR_CREATE, 8};
  }
  alignas(16) std::array<short, 4> cells{};
  MPI_Win win = MPI_WIN_NULL;
  PMPI_Win_create(cells.data(), sizeof cells, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  MPI_Win_fence(0, win);
  add_one(win);
  MPI_Win_fence(0, win);
  check(cells[0] == (rank == 0 ? ranks : 0));
  MPI_Win_free(&win);
}

/// Two threads add to one window, while a third makes, uses and frees others.
void threads() {
  constexpr int rounds = 200;
  for (const int flavor : {MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_ALLOCATE}) {
    for (const Epoch epoch : {Epoch::fence, Epoch::lock_all}) {
      const Window window{flavor, 8};
      const auto keep_adding = [&] {
        for (int round = 0; round < rounds; ++round) add_one(window.win);
      };
      window.open(epoch);
      {
        const std::array<std::jthread, 2> adders{std::jthread{keep_adding},
                                                 std::jthread{keep_adding}};
        for (int round = 0; round < 2; ++round) {
          const Window brief{flavor, 8};
          brief.open(Epoch::fence);
          add_one(brief.win);
          brief.close(Epoch::fence);
          check(rank != 0 || brief.cells<short>()[0] == ranks);
        }
      }
      window.close(epoch);
      check(rank != 0 || window.cells<short>()[0] == 2 * rounds * ranks);
    }
  }
}

}  // namespace window_program
