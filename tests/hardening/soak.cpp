// soak CALLS: an MPI program that mixes collectives and window epochs, with random delays. It
// checks every result and every hole, and that its memory stops growing.
#include <malloc.h>
#include <mpi.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <random>
#include <string>
#include <thread>
#include <vector>

namespace {

enum class Kind : std::uint8_t {
  allreduce,
  iallreduce,
  reduce,
  reduce_scatter,
  scan,
  exscan,
  bcast,
  gather,
  scatter,
  allgather
};
constexpr int kinds = 10;
constexpr int untouched = -7;
constexpr int window_cells = 5000;

void require(bool holds, const char* what, long step) {
  if (holds) return;
  std::fprintf(stderr, "soak: %s, at step %ld\n", what, step);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

/// Rank r sends r + i + salt at position i. With a stride of 2, every other int is a hole.
struct Call {
  Kind kind;
  MPI_Comm comm;
  int rank;
  int ranks;
  int root;
  int count;
  int stride;
  int salt;

  [[nodiscard]] bool splits() const {
    return kind == Kind::reduce_scatter || kind == Kind::scatter;
  }
  [[nodiscard]] bool joins() const { return kind == Kind::gather || kind == Kind::allgather; }

  [[nodiscard]] int expected_at(int at) const {
    const auto fold = [&](int operands, int index) {
      return operands * (operands - 1) / 2 + operands * (index + salt);
    };
    const bool is_root = rank == root;
    switch (kind) {
      case Kind::reduce: return is_root ? fold(ranks, at) : untouched;
      case Kind::reduce_scatter: return fold(ranks, rank * count + at);
      case Kind::scan: return fold(rank + 1, at);
      case Kind::exscan: return rank != 0 ? fold(rank, at) : untouched;
      case Kind::bcast: return root + at + salt;
      case Kind::scatter: return root + rank * count + at + salt;
      case Kind::gather: return is_root ? at / count + at % count + salt : untouched;
      case Kind::allgather: return at / count + at % count + salt;
      default: return fold(ranks, at);
    }
  }

  int make(const int* in, int* out, MPI_Datatype type) const {
    MPI_Request request = MPI_REQUEST_NULL;
    switch (kind) {
      case Kind::allreduce: return MPI_Allreduce(in, out, count, type, MPI_SUM, comm);
      case Kind::reduce: return MPI_Reduce(in, out, count, type, MPI_SUM, root, comm);
      case Kind::reduce_scatter:
        return MPI_Reduce_scatter_block(in, out, count, type, MPI_SUM, comm);
      case Kind::scan: return MPI_Scan(in, out, count, type, MPI_SUM, comm);
      case Kind::exscan: return MPI_Exscan(in, out, count, type, MPI_SUM, comm);
      case Kind::bcast: return MPI_Bcast(out, count, type, root, comm);
      case Kind::gather: return MPI_Gather(in, count, type, out, count, type, root, comm);
      case Kind::scatter: return MPI_Scatter(in, count, type, out, count, type, root, comm);
      case Kind::allgather: return MPI_Allgather(in, count, type, out, count, type, comm);
      default:
        MPI_Iallreduce(in, out, count, type, MPI_SUM, comm, &request);
        return MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
  }
};

/// A communicator and a window, which a phase of the soak makes, uses and frees.
class Phase {
 public:
  explicit Phase(long number) : shared_(number) {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks_);
    own_.seed(number * ranks_ + rank_ + 1);
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank_, &reversed_);
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced_);
    MPI_Type_commit(&spaced_);
    constexpr MPI_Aint size = window_cells * sizeof(int);
    if (number % 2 == 0) {
      MPI_Win_create(cells_, size, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &window_);
    } else {
      MPI_Win_allocate(size, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &cells_, &window_);
    }
  }
  Phase(const Phase&) = delete;
  Phase& operator=(const Phase&) = delete;

  ~Phase() {
    MPI_Win_free(&window_);
    MPI_Type_free(&spaced_);
    MPI_Comm_free(&reversed_);
  }

  void take_step(long step) {
    if (own_() % 4096 == 0) std::this_thread::sleep_for(std::chrono::microseconds{own_() % 2000});
    const std::chrono::nanoseconds delay{own_() % 16 == 0 ? own_() % 20000 : 0};
    for (const auto end = std::chrono::steady_clock::now() + delay;
         std::chrono::steady_clock::now() < end;) {
    }
    run_collective(step);
    if (shared_() % 64 == 0) run_epoch(step);
  }

 private:
  int draw(int below) { return static_cast<int>(shared_() % below); }

  void run_collective(long step) {
    const bool is_reversed = draw(4) == 0;
    const Call call{static_cast<Kind>(draw(kinds)),
                    is_reversed ? reversed_ : MPI_COMM_WORLD,
                    is_reversed ? ranks_ - 1 - rank_ : rank_,
                    ranks_,
                    draw(ranks_),
                    1 + draw(1 << draw(draw(32) == 0 ? 19 : 12)),
                    draw(4) == 0 ? 2 : 1,
                    draw(1000)};
    const auto blocks = [&](bool has_all) {
      return std::vector<int>(1UL * call.count * call.stride * (has_all ? ranks_ : 1), untouched);
    };
    std::vector<int> in = blocks(call.splits());
    for (int at = 0; at < std::ssize(in); at += call.stride)
      in[at] = call.rank + at / call.stride + call.salt;
    const bool is_source = call.kind == Kind::bcast && call.rank == call.root;
    std::vector<int> out = is_source ? in : blocks(call.joins());
    call.make(in.data(), out.data(), call.stride == 1 ? MPI_INT : spaced_);
    // The standard leaves rank 0's result of an exscan open.
    if (call.kind == Kind::exscan && call.rank == 0) return;
    for (int at = 0; at < std::ssize(out); ++at) {
      require(out[at] == (at % call.stride == 0 ? call.expected_at(at / call.stride) : untouched),
              "a collective's result is wrong", step);
    }
  }

  void run_epoch(long step) {
    const int count = 1 + draw(1 << draw(13));
    const int target = draw(ranks_);
    const std::vector<int> values(count, rank_ + 1);
    std::fill_n(cells_, window_cells, 0);
    MPI_Win_fence(0, window_);
    MPI_Accumulate(values.data(), count, MPI_INT, target, 0, count, MPI_INT, MPI_SUM, window_);
    MPI_Win_fence(0, window_);
    for (int at = 0; at < window_cells; ++at) {
      require(cells_[at] == (rank_ == target && at < count ? ranks_ * (ranks_ + 1) / 2 : 0),
              "a window is wrong", step);
    }
  }

  std::mt19937 shared_;
  std::mt19937 own_;
  int rank_ = 0;
  int ranks_ = 0;
  MPI_Comm reversed_{};
  MPI_Datatype spaced_{};
  MPI_Win window_{};
  std::vector<int> memory_ = std::vector<int>(window_cells);
  int* cells_ = memory_.data();
};

/// The heap in use and the resident memory, in KiB.
std::array<long, 2> memory_in_use() {
  malloc_trim(0);
  const auto heap = mallinfo2();
  long pages = 0;
  std::ifstream{"/proc/self/statm"} >> pages >> pages;
  return {static_cast<long>(heap.uordblks + heap.hblkhd) >> 10, pages * getpagesize() >> 10};
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  constexpr long phases = 100;
  const long calls = argc == 2 ? std::stol(argv[1]) : 0;
  require(calls >= phases, "usage: soak CALLS", 0);
  std::array<long, 2> halfway{};
  for (long number = 0, step = 0; number < phases; ++number) {
    if (number == phases / 2) halfway = memory_in_use();
    for (Phase phase{number}; step < calls * (number + 1) / phases; ++step) phase.take_step(step);
    if (number == 0) std::printf("running as process %d\n", getpid());
    std::fflush(stdout);
  }
  const auto [heap, resident] = memory_in_use();
  std::array growth{heap - halfway[0], resident - halfway[1]};
  MPI_Allreduce(MPI_IN_PLACE, growth.data(), 2, MPI_LONG, MPI_MAX, MPI_COMM_WORLD);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) {
    std::printf(
        "%ld calls; in the second half the heap grew by %ld KiB, and resident memory by %ld\n",
        calls, growth[0], growth[1]);
  }
  // The MPI's free lists and our scratch memory may still meet their longest message.
  require(growth[0] < 2048 && growth[1] < 4096, "memory keeps growing", calls);
  return MPI_Finalize();
}
