#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <numeric>

#include "allfold/allfold.hpp"
#include "core/sizes.hpp"
#include "support/expect_error.hpp"

namespace allfold::testing {
namespace {

class Api : public ::testing::Test {
 protected:
  Communicator world{MPI_COMM_WORLD};
  int rank_total = world.size() * (world.size() - 1) / 2;
};

std::size_t peak_memory_in_kib() {
  std::ifstream status{"/proc/self/status"};
  std::string word;
  while (status >> word && word != "VmHWM:") continue;
  std::size_t peak = 0;
  status >> peak;
  return peak;
}

TEST_F(Api, MinlocTakesAWideIndexAndTheLowerOfATie) {
  constexpr std::int64_t far = std::int64_t{1} << 40;
  std::array<Loc<double, std::int64_t>, 2> best{
      {{-1.0 * world.rank(), far + world.rank()}, {7, far - world.rank()}}};
  world.allreduce(std::span{best}, minloc);
  EXPECT_EQ(best[0].index, far + world.size() - 1);
  EXPECT_EQ(best[1].index, far - world.size() + 1);
}

TEST_F(Api, AUserOpOnAStructSeesOperandsInRankOrder) {
  struct alignas(64) Digits {
    long value;
    long scale;
  };
  const UserOp join = make_op<Digits>([](Digits left, Digits right) {
    return Digits{left.value * right.scale + right.value, left.scale * right.scale};
  });
  const std::vector<Digits> send(3000, {world.rank() + 1, 10});
  std::vector<Digits> receive(send.size());
  world.allreduce(std::span{send}, std::span{receive}, join);
  const long expected = std::stol(std::string{"123456789"}.substr(0, world.size()));
  EXPECT_TRUE(
      std::ranges::all_of(receive, [&](Digits digits) { return digits.value == expected; }));
}

TEST_F(Api, AnItemMayBeLargerThanASlot) {
  using Block = std::array<int, 100'000>;
  const UserOp add_last{.apply = [](const void* in, void* inout, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) {
      static_cast<Block*>(inout)[i].back() += static_cast<const Block*>(in)[i].back();
    }
  }};
  std::vector<Block> data(2);
  data[1].back() = world.rank();
  world.allreduce(std::span{data}, add_last);
  EXPECT_EQ(data[1].back(), rank_total);
}

TEST_F(Api, ARoundedSumHasTheSameBitsOnEveryRank) {
  for (const std::size_t count : {1, 67, 20011}) {
    std::vector<double> sums(count);
    std::ranges::generate(sums,
                          [next = 1.0 + world.rank()]() mutable { return 1e9 / (next += 0.7); });
    world.allreduce(std::span{sums}, sum);
    std::vector<double> highest = sums;
    world.allreduce(std::span{highest}, max);
    EXPECT_EQ(sums, highest);
  }
}

TEST_F(Api, ATypeOfAbsoluteAddressesWorksFromBottom) {
  int on_stack = world.rank();
  const auto on_heap = std::make_unique<double>(0.5);
  std::array<MPI_Aint, 2> addresses{};
  MPI_Get_address(&on_stack, addresses.data());
  MPI_Get_address(on_heap.get(), &addresses[1]);
  MPI_Datatype both = MPI_DATATYPE_NULL;
  MPI_Type_create_struct(2, std::array{1, 1}.data(), addresses.data(),
                         std::array{MPI_INT, MPI_DOUBLE}.data(), &both);
  MPI_Type_commit(&both);
  world.allreduce(MPI_IN_PLACE, MPI_BOTTOM, 1, both, MPI_SUM);
  EXPECT_EQ(on_stack, rank_total);
  EXPECT_EQ(*on_heap, 0.5 * world.size());
  MPI_Type_free(&both);
}

TEST_F(Api, ATypeMaySpanTheWholeAddressSpace) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  void* page = mmap(reinterpret_cast<void*>(0x10000000), 4096, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(page, MAP_FAILED);
  auto& low = *new (page) std::array{0.5, 1.0};
  std::array high{world.rank(), -1, 1};
  std::array<MPI_Aint, 3> addresses{};
  MPI_Get_address(high.data(), addresses.data());
  MPI_Get_address(low.data(), &addresses[1]);
  MPI_Get_address(&high[2], &addresses[2]);
  MPI_Datatype all = MPI_DATATYPE_NULL;
  MPI_Type_create_struct(3, std::array{1, 2, 1}.data(), addresses.data(),
                         std::array{MPI_INT, MPI_DOUBLE, MPI_INT}.data(), &all);
  MPI_Type_commit(&all);
  world.allreduce(MPI_IN_PLACE, MPI_BOTTOM, 1, all, MPI_SUM);
  EXPECT_EQ(high, (std::array{rank_total, -1, world.size()}));
  EXPECT_EQ(low, (std::array{0.5 * world.size(), 1.0 * world.size()}));
  MPI_Type_free(&all);
  munmap(page, 4096);
}

TEST_F(Api, InterleavedBuffersDoNotCountAsOverlapping) {
  MPI_Datatype column = MPI_DATATYPE_NULL;
  MPI_Type_vector(2, 1, 2, MPI_INT, &column);
  MPI_Type_commit(&column);
  std::array matrix{1, 0, 2, 0};
  world.allreduce(matrix.data(), &matrix[1], 1, column, sum);
  EXPECT_EQ(matrix, (std::array{1, world.size(), 2, 2 * world.size()}));
  MPI_Type_free(&column);
}

TEST_F(Api, ALargeMessageTakesLittleExtraMemory) {
  const std::vector<float> send((32 << 20) / sizeof(float) + 3, 1.0F);
  std::vector<float> receive(send.size() + 2, -1.0F);
  std::ofstream{"/proc/self/clear_refs"} << "5";
  const std::size_t before = peak_memory_in_kib();
  world.allreduce(std::span{send}, std::span{receive}.subspan(1, send.size()), sum);
  EXPECT_LE(peak_memory_in_kib() - before, 8U << 10);
  EXPECT_EQ(receive.front() + receive.back(), -2.0F);
  EXPECT_EQ(std::count(receive.begin(), receive.end(), world.size()), std::ssize(send));
}

TEST_F(Api, AWaitingRankKeepsItsSendsMoving) {
  std::vector<char> message(4 << 20, static_cast<char>(world.rank()));
  MPI_Datatype sparse = MPI_DATATYPE_NULL;  // Not contiguous, so the sender has to take part.
  MPI_Type_vector(1 << 10, 1 << 11, 1 << 12, MPI_CHAR, &sparse);
  MPI_Type_commit(&sparse);
  std::array one{1};
  world.allreduce(std::span{one}, max);
  MPI_Request request = MPI_REQUEST_NULL;
  if (world.rank() == 0 && world.size() > 1) {
    MPI_Isend(message.data(), 1, sparse, 1, 0, MPI_COMM_WORLD, &request);
  } else if (world.rank() == 1) {
    MPI_Recv(message.data(), 1, sparse, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD,
             MPI_STATUS_IGNORE);
    EXPECT_EQ(message[0], 0);
  }
  world.allreduce(std::span{one}, sum);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT_EQ(one[0], world.size());
  MPI_Type_free(&sparse);
}

TEST_F(Api, CountZeroTakesNullBuffers) {
  EXPECT_NO_THROW(world.allreduce(nullptr, nullptr, 0, MPI_INT, MPI_SUM));
  EXPECT_NO_THROW(reduce_local(nullptr, nullptr, 0, MPI_DOUBLE_INT, MPI_MINLOC));
}

TEST_F(Api, BadArgumentsAreNamedAndNothingIsWritten) {
  using enum ErrorCode;
  std::array data{1.0, 2.0, 3.0};
  double* at = data.data();
  MPI_Datatype uncommitted = MPI_DATATYPE_NULL;
  MPI_Type_contiguous(1, MPI_DOUBLE, &uncommitted);
  const auto refuses = [&](ErrorCode code, const char* words, const void* send, void* receive,
                           std::size_t count, AnyType type, AnyOp op) {
    EXPECT_TRUE(fails_with(code, words, [&] { world.allreduce(send, receive, count, type, op); }));
    EXPECT_TRUE(fails_with(code, words, [&] { reduce_local(send, receive, count, type, op); }));
  };
  refuses(invalid_buffer, "is null, but count is 2", nullptr, at, 2, MPI_DOUBLE, sum);
  refuses(invalid_buffer, "is null", at, nullptr, 2, MPI_DOUBLE, sum);
  refuses(invalid_buffer, "cannot be MPI_IN_PLACE", at, MPI_IN_PLACE, 2, MPI_DOUBLE, sum);
  refuses(invalid_buffer, "overlap", at, at + 1, 2, MPI_DOUBLE, sum);
  refuses(invalid_op, "op bit_and does not support type float64", at, at + 1, 1, MPI_DOUBLE,
          MPI_BAND);
  refuses(invalid_op, "op sum does not support type Loc<int32, int32>", at, at + 1, 1, MPI_2INT,
          sum);
  refuses(invalid_op, "the op is null", at, at + 1, 1, MPI_DOUBLE, MPI_OP_NULL);
  refuses(invalid_op, "items of 4 bytes", at, at + 1, 1, MPI_DOUBLE, make_op<int>(std::plus<>{}));
  refuses(invalid_type, "the datatype is null", at, at + 1, 1, MPI_DATATYPE_NULL, sum);
  refuses(invalid_type, "not committed", at, at + 1, 1, uncommitted, sum);
  refuses(overflow, "overflows", at, at + 1, SIZE_MAX / 4, MPI_DOUBLE, sum);
  refuses(overflow, "overflows the address space", at, at + 1, SIZE_MAX / 32, MPI_DOUBLE, sum);
  EXPECT_TRUE(fails_with(invalid_count, "allreduce: receive has 2 items, but must have 1",
                         [&] { world.allreduce(std::span{at, 1}, std::span{at + 1, 2}, sum); }));
  EXPECT_TRUE(fails_with(invalid_communicator, "null", [] { Communicator{MPI_COMM_NULL}; }));
  EXPECT_EQ(data, (std::array{1.0, 2.0, 3.0}));
  MPI_Type_free(&uncommitted);
}

}  // namespace
}  // namespace allfold::testing
