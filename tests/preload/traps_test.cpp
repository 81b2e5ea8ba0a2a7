// What a library that replaces MPI's functions easily gets wrong. Needs two ranks or more.
#include <gtest/gtest.h>

#include <algorithm>
#include <thread>

#include "mpi/mpich_rules.hpp"
#include "mpi/native_call.hpp"

namespace allfold::testing {
namespace {

class Traps : public ::testing::Test {
 protected:
  Traps() {
    MPI_Comm_rank(world, &rank);
    MPI_Comm_size(world, &ranks);
  }

  /// Rank 1 runs `step` only after rank 0 has come back from it.
  void one_after_the_other(const auto& step) const {
    if (rank == 1) MPI_Recv(nullptr, 0, MPI_INT, 0, 0, world, MPI_STATUS_IGNORE);
    step();
    if (rank == 0) MPI_Send(nullptr, 0, MPI_INT, 1, 0, world);
  }

  void wait() { MPI_Wait(&request, MPI_STATUS_IGNORE); }

  MPI_Comm world = MPI_COMM_WORLD;
  MPI_Request request = MPI_REQUEST_NULL;
  int rank = 0;
  int ranks = 0;
};

std::size_t longest_slice = 0;
std::size_t items_seen = 0;
MPI_Datatype expected_type = MPI_DATATYPE_NULL;

/// Adds the second `int` of every two if `stride` is 2, and every `int` if it is 1.
template <class Length, int stride>
void add(void* in, void* inout, Length* count, MPI_Datatype* type) {
  EXPECT_EQ(*type, expected_type);
  longest_slice = std::max<std::size_t>(longest_slice, *count);
  items_seen += *count;
  for (Length at = stride - 1; at < *count * stride; at += stride) {
    static_cast<int*>(inout)[at] += static_cast<int*>(in)[at];
  }
}

MPI_Datatype second_of_two() {
  const int start = 1;
  MPI_Datatype shifted = MPI_DATATYPE_NULL;
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_create_indexed_block(1, 1, &start, MPI_INT, &shifted);
  MPI_Type_create_resized(shifted, 0, 2 * sizeof(int), &type);
  MPI_Type_free(&shifted);
  MPI_Type_commit(&type);
  return type;
}

TEST_F(Traps, AnOpAndATypeMayBeFreedWhileARequestUsesThem) {
  for (const int variant : {0, 1, 2, 3}) {
    const bool has_holes = variant % 2 == 1;
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_dup(world, &comm);
    MPI_Datatype type = MPI_DATATYPE_NULL;
    if (has_holes) type = second_of_two();
    if (!has_holes) MPI_Type_dup(MPI_INT, &type);
    expected_type = type;
    MPI_Op op = MPI_OP_NULL;
    MPI_Op_create(has_holes ? add<int, 2> : add<int, 1>, 1, &op);
    std::array data{1, 1, 1, 1};
    MPI_Op other = MPI_OP_NULL;
    const auto free_all = [&] {
      MPI_Op_free(&op);
      MPI_Type_free(&type);
      MPI_Op_create([](void*, void*, int*, MPI_Datatype*) { FAIL(); }, 1, &other);
    };
    if (variant < 2) {
      one_after_the_other([&] {
        MPI_Iallreduce(MPI_IN_PLACE, data.data(), 2, type, op, comm, &request);
        free_all();
      });
    } else {
      ALLFOLD_PERSISTENT(MPI, Allreduce)
      (MPI_IN_PLACE, data.data(), 2, type, op, comm, MPI_INFO_NULL, &request);
      free_all();
      MPI_Start(&request);
    }
    wait();
    EXPECT_EQ(data,
              has_holes ? (std::array{1, ranks, 1, ranks}) : (std::array{ranks, ranks, 1, 1}));
    if (variant >= 2) MPI_Request_free(&request);
    MPI_Op_free(&other);
    MPI_Comm_free(&comm);
  }
}

TEST_F(Traps, OnlyAnIntCallbackGetsSlices) {
  ASSERT_EQ(mpi::int_count_limit(), Count{7});
  expected_type = MPI_INT;
  const auto longest_slice_of = [&](MPI_Op op) {
    std::vector<int> in(30, 1);
    std::vector<int> out(30, 2);
    longest_slice = items_seen = 0;
    ALLFOLD_WIDEST(MPI_Reduce_local)(in.data(), out.data(), 30, MPI_INT, op);
    EXPECT_EQ(items_seen, 30);
    EXPECT_EQ(out, std::vector(30, 3));
    const std::size_t locally = std::exchange(longest_slice, 0);
    ALLFOLD_WIDEST(MPI_Iscan)(in.data(), out.data(), 30, MPI_INT, op, world, &request);
    wait();
    EXPECT_EQ(out, std::vector(30, rank + 1));
    EXPECT_TRUE(rank == 0 || longest_slice == locally);
    MPI_Op_free(&op);
    return locally;
  };
  MPI_Op op = MPI_OP_NULL;
#ifdef ALLFOLD_HAS_LARGE_COUNTS
  MPI_Op_create_c(add<MPI_Count, 1>, 1, &op);
  EXPECT_EQ(longest_slice_of(op), 30);
#endif
  MPI_Op_create(add<int, 1>, 1, &op);  // It gets the handle that was just freed.
  EXPECT_EQ(longest_slice_of(op), 7);
}

TEST_F(Traps, FreeingACommunicatorInUseWaitsForNoPeer) {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(world, &comm);
  std::vector<int> data(1 << 20, 1);
  MPI_Allreduce(MPI_IN_PLACE, data.data(), 1 << 20, MPI_INT, MPI_SUM, comm);
  one_after_the_other([&] { MPI_Comm_free(&comm); });
  EXPECT_EQ(data.back(), ranks);
}

TEST_F(Traps, ANonblockingCallAdvancesInAReceive) {
  std::vector<std::array<int, 2>> data(50000, {1, 1});
  MPI_Datatype type = second_of_two();
  MPI_Iallreduce(MPI_IN_PLACE, data.data(), 50000, type, MPI_SUM, world, &request);
  one_after_the_other([&] { wait(); });
  EXPECT_EQ(data.back(), (std::array{1, ranks}));
  MPI_Type_free(&type);
}

TEST_F(Traps, ASendAdvancesInACollectiveWhichAWildcardDoesNotSee) {
  int total = 1;
  MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_INT, MPI_PROD, world);
  int stray = -1;
  MPI_Request wildcard = MPI_REQUEST_NULL;
  if (rank != 1) MPI_Irecv(&stray, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, world, &wildcard);
  // With holes, the receiver cannot fetch it alone.
  MPI_Datatype type = second_of_two();
  std::vector<int> data(1 << 19, rank);
  if (rank == 0) MPI_Isend(data.data(), 1 << 18, type, 1, 0, world, &request);
  if (rank == 1) MPI_Recv(data.data(), 1 << 18, type, 0, 0, world, MPI_STATUS_IGNORE);
  MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_INT, MPI_SUM, world);
  wait();
  if (rank != 1) MPI_Send(&total, 1, MPI_INT, rank, 0, world);
  MPI_Wait(&wildcard, MPI_STATUS_IGNORE);
  EXPECT_EQ(rank == 1 ? data.back() : stray, rank == 1 ? 0 : ranks);
  MPI_Type_free(&type);
  MPI_Barrier(world);
}

TEST_F(Traps, InsignificantBuffersMayBeGarbage) {
  MPI_Comm young = MPI_COMM_NULL;
  MPI_Comm_dup(world, &young);
  const int one = 1;
  std::array<int, 4> sums{};
  for (const int variant : {0, 1, 2, 3}) {
    const MPI_Comm comm = variant < 2 ? world : young;
    const auto garbage_on_rank_0 = [&](int& sum) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      return rank == 0 ? reinterpret_cast<void*>(variant % 2 * 8L) : &sum;
    };
    sums = {};
    MPI_Reduce(&one, garbage_on_rank_0(sums[0]), 1, MPI_INT, MPI_SUM, 1, comm);
    MPI_Exscan(&one, garbage_on_rank_0(sums[1]), 1, MPI_INT, MPI_SUM, comm);
    MPI_Ireduce(&one, garbage_on_rank_0(sums[2]), 1, MPI_INT, MPI_SUM, 1, comm, &request);
    wait();
    MPI_Iexscan(&one, garbage_on_rank_0(sums[3]), 1, MPI_INT, MPI_SUM, comm, &request);
    wait();
    const int total = rank == 1 ? ranks : 0;
    EXPECT_EQ(sums, (std::array{total, rank, total, rank}));
  }
  MPI_Comm_free(&young);
}

TEST_F(Traps, ARankThatPassesACallOnMatchesOneThatStagesIt) {
  MPI_Datatype holes = second_of_two();
  const MPI_Datatype type = rank == 0 ? holes : MPI_INT;
  const int at = rank == 0 ? 1 : 0;
  const std::vector<int> own(2 * static_cast<std::size_t>(ranks), rank + 1);
  for (const MPI_Op op : {MPI_MAX, MPI_LAND}) {  // The MPI's arithmetic, then ours.
    MPI_Comm young = MPI_COMM_NULL;
    MPI_Comm_dup(world, &young);
    const auto fold_to = [&](int last) { return op == MPI_MAX ? last + 1 : 1; };
    // The first rounds teach the type and the op, and the last ones are served.
    for (int round = 0; round < 6; ++round) {
      std::vector<int> out(own.size());
      MPI_Allreduce(own.data(), out.data(), 1, type, op, young);
      EXPECT_EQ(std::exchange(out[at], 0), fold_to(ranks - 1));
      MPI_Scan(own.data(), out.data(), 1, type, op, young);
      EXPECT_EQ(std::exchange(out[at], 0), fold_to(rank));
      MPI_Reduce(own.data(), out.data(), 1, type, op, 1, young);
      EXPECT_EQ(std::exchange(out[at], 0), rank == 1 ? fold_to(ranks - 1) : 0);
      MPI_Reduce_scatter_block(own.data(), out.data(), 1, type, op, young);
      EXPECT_EQ(std::exchange(out[at], 0), fold_to(ranks - 1));
      MPI_Iallreduce(own.data(), out.data(), 1, type, op, young, &request);
      wait();
      EXPECT_EQ(std::exchange(out[at], 0), fold_to(ranks - 1));
      MPI_Scatter(own.data(), 1, type, out.data(), 1, type, 1, young);
      EXPECT_EQ(out[at], 2);
      MPI_Allgather(own.data(), 1, type, out.data(), 1, type, young);
      EXPECT_EQ(out[2 * at + 1], 2);
    }
    MPI_Comm_free(&young);
  }
  MPI_Type_free(&holes);
}

TEST_F(Traps, NonblockingCallsDoNotInheritNativeArithmetic) {
  std::vector<unsigned char> bytes(200, 200);
  unsigned long largest = rank == 0 ? 1UL << 63 : 1;
  struct {
    long double value;
    int index;
  } pairs[2] = {{1, rank}, {static_cast<long double>(rank), rank}};  // NOLINT(*-c-arrays)
  std::array<MPI_Request, 3> all{};
  MPI_Iallreduce(MPI_IN_PLACE, bytes.data(), 200, MPI_UNSIGNED_CHAR, MPI_SUM, world, all.data());
  MPI_Iscan(MPI_IN_PLACE, &largest, 1, MPI_UNSIGNED_LONG, MPI_MAX, world, &all[1]);
  MPI_Iallreduce(MPI_IN_PLACE, pairs, 2, MPI_LONG_DOUBLE_INT, MPI_MAXLOC, world, &all[2]);
  std::array<MPI_Status, 3> statuses{};
  MPI_Waitall(3, all.data(), statuses.data());
  EXPECT_EQ(bytes, std::vector(200, static_cast<unsigned char>(200 * ranks)));
  EXPECT_EQ(largest, 1UL << 63);
  EXPECT_EQ(std::pair(pairs[0].index, pairs[1].index), std::pair(0, ranks - 1));
}

TEST_F(Traps, NonblockingCallsCrossAnIntercommunicator) {
  const bool is_first = rank == 0;
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm both = MPI_COMM_NULL;
  MPI_Comm_split(world, is_first ? 0 : 1, rank, &half);
  MPI_Intercomm_create(half, 0, world, is_first ? 1 : 0, 0, &both);
  const int others = ranks - 1;
  const int remote = is_first ? others : 1;
  // One group stages its buffers, and the other does not.
  MPI_Datatype holes = second_of_two();
  const MPI_Datatype type = is_first ? holes : MPI_INT;
  const std::vector<int> ones(2 * static_cast<std::size_t>(ranks), 1);
  std::vector<int> sums;
  const auto fresh = [&] { return (sums = std::vector<int>(ones.size())).data(); };
  const auto first_sum = [&] { return wait(), sums[is_first ? 1 : 0]; };
  MPI_Iallreduce(ones.data(), fresh(), 1, type, MPI_SUM, both, &request);
  EXPECT_EQ(first_sum(), remote);
  MPI_Ireduce_scatter_block(ones.data(), fresh(), remote, type, MPI_SUM, both, &request);
  EXPECT_EQ(first_sum(), remote);
  const int root = is_first ? 0 : rank == 1 ? MPI_ROOT : MPI_PROC_NULL;
  MPI_Ireduce(is_first ? ones.data() : nullptr, fresh(), 1, holes, MPI_SUM, root, both, &request);
  wait();
  EXPECT_EQ(sums[1], rank == 1 ? 1 : 0);
  MPI_Reduce(is_first ? ones.data() : nullptr, rank == 1 ? fresh() : nullptr, 1, MPI_INT, MPI_SUM,
             root, both);
  EXPECT_EQ(sums[0], rank == 1 ? 1 : 0);
  MPI_Type_free(&holes);
  MPI_Comm_free(&both);
  MPI_Comm_free(&half);
}

TEST_F(Traps, WhereTheTwoMpisDifferTheOneInUseIsFollowed) {
  MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
  std::vector<int> data(ranks, 1);
  const auto fails = [](int status) { return status != MPI_SUCCESS; };
  EXPECT_EQ(fails(MPI_Allgather(&data[rank], 1, MPI_INT, data.data(), 1, MPI_INT, world)),
            mpi::is_mpich);
  EXPECT_EQ(fails(MPI_Bcast(data.data(), rank == 0 ? 1 : 2, MPI_INT, 0, world)),
            mpi::is_mpich && rank != 0);
  float truth = rank == 0 ? 2.5F : 0;
  float native_truth = truth;  // Only MPICH 4 has this op on floats.
  EXPECT_EQ(fails(MPI_Allreduce(MPI_IN_PLACE, &truth, 1, MPI_FLOAT, MPI_LXOR, world)),
            fails(PMPI_Allreduce(MPI_IN_PLACE, &native_truth, 1, MPI_FLOAT, MPI_LXOR, world)));
  EXPECT_EQ(truth, native_truth);
  if (mpi::is_mpich) {
    EXPECT_TRUE(fails(MPI_Exscan(data.data(), data.data(), 1, MPI_INT, MPI_SUM, world)));
  }
  MPI_Comm_set_errhandler(world, MPI_ERRORS_ARE_FATAL);
}

using Threads = Traps;

TEST_F(Threads, DifferentCommunicatorsRunAtOnce) {
  int level = 0;
  MPI_Query_thread(&level);
  ASSERT_EQ(level, MPI_THREAD_MULTIPLE);
  std::array<MPI_Comm, 3> copies{};
  for (MPI_Comm& copy : copies) MPI_Comm_dup(world, &copy);
  MPI_Datatype type = second_of_two();
  const auto work = [&](int own) {
    for (int round = 0; round < 25; ++round) {
      std::vector<int> data(20000, own + round);
      MPI_Request pending = MPI_REQUEST_NULL;
      MPI_Iallreduce(MPI_IN_PLACE, data.data(), 10000, type, MPI_SUM, copies[own], &pending);
      MPI_Wait(&pending, MPI_STATUS_IGNORE);
      for (int again = 0; again < 2; ++again) {
        MPI_Allreduce(MPI_IN_PLACE, data.data(), 10000, type, MPI_SUM, copies[own]);
      }
      EXPECT_EQ(data.front(), own + round);
      EXPECT_EQ(data.back(), (own + round) * ranks * ranks * ranks);
    }
  };
  std::array threads{std::thread{work, 0}, std::thread{work, 1}, std::thread{work, 2}};
  for (std::thread& thread : threads) thread.join();
  MPI_Type_free(&type);
  for (MPI_Comm& copy : copies) MPI_Comm_free(&copy);
}

}  // namespace
}  // namespace allfold::testing
