// Windows at the edges of what the MPI offers, and at the ends of their lives.
#include <list>

#include "program.hpp"

namespace window_program {
namespace {

struct Attributes {
  void* base;
  MPI_Aint size;
  int flavor;

  bool operator==(const Attributes&) const = default;
};

Attributes attributes_of(MPI_Win win) {
  const auto attribute = [&](int key) {
    void* value = nullptr;
    int is_set = 0;
    MPI_Win_get_attr(win, key, static_cast<void*>(&value), &is_set);
    check(is_set != 0);
    return value;
  };
  return {attribute(MPI_WIN_BASE), *static_cast<MPI_Aint*>(attribute(MPI_WIN_SIZE)),
          *static_cast<int*>(attribute(MPI_WIN_CREATE_FLAVOR))};
}

/// Gives how many it could make, with `contexts` context ids.
int make_windows_until_refused(int contexts) {
  struct alignas(16) Cell {
    short value;
  };
  std::vector<Cell> cells(contexts + 1);
  std::vector<MPI_Win> wins;
  for (Cell& cell : cells) {
    MPI_Win win = MPI_WIN_NULL;
    if (MPI_Win_create(&cell, sizeof cell, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win) != MPI_SUCCESS)
      break;
    wins.push_back(win);
    check_sum(win, cell.value);
  }
  for (MPI_Win& win : wins) MPI_Win_free(&win);
  return static_cast<int>(wins.size());
}

}  // namespace

void check_sum(MPI_Win win, const short& cell) {
  const short one = 1;
  MPI_Win_fence(0, win);
  MPI_Accumulate(&one, 1, MPI_SHORT, 0, 0, 1, MPI_SHORT, MPI_SUM, win);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
  check(cell == (rank == 0 ? ranks : 0));
}

void allocated_sum() {
  const Window window{MPI_WIN_FLAVOR_ALLOCATE, 16};
  check_sum(window.win, *window.cells<short>());
}

void lone_rank() {
  for (const int flavor : flavors) {
    const Window window{flavor, 32, MPI_COMM_SELF};
    const bool is_dynamic = flavor == MPI_WIN_FLAVOR_DYNAMIC;
    check(attributes_of(window.win) ==
          (is_dynamic ? Attributes{MPI_BOTTOM, 0, flavor} : Attributes{window.base, 32, flavor}));
    const auto in = [&](Epoch epoch, const auto& call) {
      window.open(epoch);
      call();
      window.close(epoch);
    };
    const MPI_Aint at = window.start + 8;
    for (const Epoch epoch : epochs) {
      const double first = 40 + static_cast<int>(epoch);
      const double two = 2;
      double seen = 0;
      in(epoch, [&] { MPI_Put(&first, 1, MPI_DOUBLE, 0, at, 1, MPI_DOUBLE, window.win); });
      in(epoch,
         [&] { MPI_Accumulate(&two, 1, MPI_DOUBLE, 0, at, 1, MPI_DOUBLE, MPI_SUM, window.win); });
      in(epoch, [&] { MPI_Get(&seen, 1, MPI_DOUBLE, 0, at, 1, MPI_DOUBLE, window.win); });
      const double* cells = window.cells<double>();
      check(seen == first + 2 && cells[0] == 0 && cells[1] == seen && cells[2] == 0);
    }
  }
}

/// A callback that frees the window's memory asks for its base and its flavour.
void attributes_while_freed() {
  const auto note = [](MPI_Win win, int /*key*/, void* seen, void* /*state*/) {
    *static_cast<Attributes*>(seen) = attributes_of(win);
    return MPI_SUCCESS;
  };
  int key = MPI_KEYVAL_INVALID;
  MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, note, &key, nullptr);
  const auto check_freeing = [&](MPI_Win win, const Attributes& expected) {
    Attributes seen{};
    MPI_Win_set_attr(win, key, &seen);
    MPI_Win_free(&win);
    check(seen == expected);
  };
  MPI_Win win = MPI_WIN_NULL;
  void* base = nullptr;
  MPI_Win_allocate(8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, static_cast<void*>(&base), &win);
  check_freeing(win, {base, 8, MPI_WIN_FLAVOR_ALLOCATE});
  alignas(16) std::array<int, 4> cells{};
  MPI_Win_create(&cells[1], 8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  check_freeing(win, {&cells[1], 8, MPI_WIN_FLAVOR_CREATE});
  MPI_Win_free_keyval(&key);
}

/// MPICH sends a communicator's errors to the world's handler while it has none of its own.
void unset_error_handler() {
  {
    const Window window{MPI_WIN_FLAVOR_ALLOCATE, 8, MPI_COMM_SELF};
  }
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  check(MPI_Send(&rank, 1, MPI_INT, 7, 0, MPI_COMM_SELF) != MPI_SUCCESS);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
}

/// Beside many others, a window still serves every call.
void crowd() {
#ifdef OPEN_MPI
  constexpr int others = 260;
#else
  constexpr int others = 10;
#endif
  std::list<Window> windows;
  for (int index = 0; index < others; ++index) windows.emplace_back(MPI_WIN_FLAVOR_CREATE, 16);
  reported_case();
  every_call();
  derived_types();
  unaligned_window();
  check_sum(windows.back().win, *windows.back().cells<short>());
}

/// For MPICH, where a window takes one of few context ids.
void last_contexts() {
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  std::vector<MPI_Comm> taken;
  for (MPI_Comm copy{}; MPI_Comm_dup(MPI_COMM_SELF, &copy) == MPI_SUCCESS;) taken.push_back(copy);
  int contexts = 0;
  for (const int wanted : {1, 2, 3, 60}) {
    for (; contexts < wanted; ++contexts) {
      MPI_Comm_free(&taken.back());
      taken.pop_back();
    }
    allocated_sum();
    // With fewer than four, no helper can be had, and every window is the MPI's.
    check(make_windows_until_refused(contexts) >= (contexts < 4 ? contexts : contexts - 27));
  }
  for (MPI_Comm& copy : taken) MPI_Comm_free(&copy);
}

}  // namespace window_program
