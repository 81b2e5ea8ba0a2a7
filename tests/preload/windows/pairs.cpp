// Types with padding, holes or a lower bound.
#include <cstring>

#include "program.hpp"

namespace window_program {
namespace {

constexpr int pair_count = 100;

int value_at(int owner, int position) { return (position * (3 + 2 * owner) + owner) % 5 - 2; }

template <class Value>
void check_pairs(const Window& window, Epoch epoch, MPI_Datatype type, MPI_Op op) {
  struct Pair {
    Value value;
    int index;
  };
  // Members are set one by one, as a copy of a whole pair would take its padding along.
  const auto set = [](Pair& pair, int owner, int position) {
    pair.value = static_cast<Value>(value_at(owner, position));
    pair.index = ranks - owner;  // So that an origin wins a tie.
  };
  std::array<Pair, pair_count> cells{};  // A copy, as Open MPI aligns a window to 8 bytes only.
  std::array<Pair, pair_count> mine{};
  std::memset(mine.data(), 0x77, sizeof mine);
  for (int at = 0; at < pair_count; ++at) {
    std::memset(&cells[at], at + 1, sizeof(Pair));
    set(cells[at], rank, at);
    set(mine[at], rank, at);
  }
  std::memcpy(window.base, cells.data(), sizeof cells);
  window.open(epoch);
  MPI_Accumulate(mine.data(), pair_count, type, 0, window.start, pair_count, type, op, window.win);
  window.close(epoch);
  std::memcpy(cells.data(), window.base, sizeof cells);
  for (int at = 0; at < pair_count && rank == 0; ++at) {
    const int sign = op == MPI_MINLOC ? 1 : -1;
    int best = 0;
    for (int owner = 1; owner < ranks; ++owner) {
      if (sign * value_at(owner, at) <= sign * value_at(best, at)) best = owner;
    }
    check(cells[at].value == static_cast<Value>(value_at(best, at)));
    check(cells[at].index == ranks - best);
    const auto* bytes = reinterpret_cast<const unsigned char*>(&cells[at]);
    for (std::size_t byte = sizeof(Value); byte < sizeof(Pair); ++byte) {
      const bool is_index = byte - offsetof(Pair, index) < sizeof(int);
      check(is_index || bytes[byte] == at + 1);
    }
  }
}

/// Every rank adds 1 to 6 into three blocks that are out of order, from a type that starts late.
template <class T>
void check_derived(const Window& window, Epoch epoch, MPI_Datatype element) {
  const std::array lengths{3, 1, 2};
  const std::array starts{7, 0, 3};
  const int skipped = 2;
  MPI_Datatype blocks = MPI_DATATYPE_NULL;
  MPI_Datatype late = MPI_DATATYPE_NULL;
  MPI_Type_indexed(3, lengths.data(), starts.data(), element, &blocks);
  MPI_Type_create_indexed_block(1, 6, &skipped, element, &late);
  MPI_Type_commit(&blocks);
  MPI_Type_commit(&late);
  const std::array<T, 8> mine{-50, -50, 1, 2, 3, 4, 5, 6};
  const std::array<T, 11> added{4, 0, 0, 5, 6, 0, 0, 1, 2, 3, 0};
  for (std::size_t at = 0; at < added.size(); ++at) window.cells<T>()[at] = 100;
  window.open(epoch);
  MPI_Accumulate(mine.data(), 1, late, 0, window.start, 1, blocks, MPI_SUM, window.win);
  MPI_Type_free(&blocks);  // The operation may still be pending.
  MPI_Type_free(&late);
  window.close(epoch);
  for (std::size_t at = 0; at < added.size() && rank == 0; ++at) {
    check(window.cells<T>()[at] == 100 + ranks * added[at]);
  }
}

}  // namespace

/// Rank 1 is the origin. As only rank 0 reports its calls, the two then swap their parts.
void reported_case() {
  struct Padded {
    short value;
    short pad;
    int rank;
  };
  for (const int origin : {1, 0}) {
    std::array<Padded, pair_count> cells{};
    std::array<Padded, pair_count> mine{};
    for (int at = 0; at < pair_count; ++at) {
      cells[at] = {static_cast<short>(value_at(rank, at)), static_cast<short>(-at), rank};
      mine[at] = {cells[at].value, 0x5555, rank};
    }
    const int peer = 1 - rank;
    MPI_Win win = MPI_WIN_NULL;
    MPI_Group world = MPI_GROUP_NULL;
    MPI_Group other = MPI_GROUP_NULL;
    MPI_Win_create(cells.data(), sizeof cells, sizeof(Padded), MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 1, &peer, &other);
    MPI_Win_fence(0, win);
    if (rank == origin) {
      MPI_Win_start(other, 0, win);
      MPI_Accumulate(mine.data(), pair_count, MPI_SHORT_INT, peer, 0, pair_count, MPI_SHORT_INT,
                     MPI_MINLOC, win);
      MPI_Win_complete(win);
    } else {
      MPI_Win_post(other, 0, win);
      MPI_Win_wait(win);
    }
    MPI_Win_fence(0, win);
    for (int at = 0; at < pair_count; ++at) {
      const int least = value_at(1, at) < value_at(0, at) ? 1 : 0;
      const int best = rank == origin ? rank : least;
      check(cells[at].value == value_at(best, at) && cells[at].rank == best);
      check(cells[at].pad == -at);
    }
    MPI_Group_free(&other);
    MPI_Group_free(&world);
    MPI_Win_free(&win);
  }
}

void every_pair_type() {
  for (const int flavor : flavors) {
    const Window window{flavor, 2 * sizeof(long double) * pair_count};
    for (const Epoch epoch : epochs) {
      for (MPI_Op op : {MPI_MINLOC, MPI_MAXLOC}) {
        check_pairs<short>(window, epoch, MPI_SHORT_INT, op);
        check_pairs<int>(window, epoch, MPI_2INT, op);
        check_pairs<long>(window, epoch, MPI_LONG_INT, op);
        check_pairs<float>(window, epoch, MPI_FLOAT_INT, op);
        check_pairs<double>(window, epoch, MPI_DOUBLE_INT, op);
        check_pairs<long double>(window, epoch, MPI_LONG_DOUBLE_INT, op);
      }
    }
  }
}

/// MPICH over UCX takes such a window to start at the multiple of 16 below it.
void unaligned_window() {
  alignas(16) std::array<int, 6> cells{};
  int* base = &cells[1 + rank % 2];
  const std::array first{10, 20};
  const int peer = (rank + 1) % ranks;
  std::array<int, 2> seen{};
  MPI_Win win = MPI_WIN_NULL;
  MPI_Win_create(base, sizeof first, sizeof first, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  void* attribute = nullptr;
  int is_set = 0;
  MPI_Win_get_attr(win, MPI_WIN_BASE, static_cast<void*>(&attribute), &is_set);
  check(attribute == base);
  MPI_Win_lock_all(0, win);
  MPI_Put(first.data(), 2, MPI_INT, peer, 0, 2, MPI_INT, win);
  MPI_Win_flush(peer, win);
  MPI_Accumulate(&first[1], 1, MPI_INT, peer, 0, 1, MPI_INT, MPI_SUM, win);
  MPI_Win_flush(peer, win);
  MPI_Get(seen.data(), 2, MPI_INT, peer, 0, 2, MPI_INT, win);
  std::array<int, 2> requested{};
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Rget(requested.data(), 2, MPI_INT, peer, 0, 2, MPI_INT, win, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  check(requested == std::array{30, 20});
  MPI_Win_unlock_all(win);
  MPI_Win_free(&win);
  check(seen == requested);
  check(base[-1] == 0 && base[0] == 30 && base[1] == 20 && base[2] == 0 && cells[0] == 0);
}

void derived_types() {
  for (const int flavor : flavors) {
    const Window window{flavor, 64};
    for (const Epoch epoch : epochs) {
      check_derived<int>(window, epoch, MPI_INT);
      check_derived<short>(window, epoch, MPI_SHORT);
    }
  }
}

}  // namespace window_program
