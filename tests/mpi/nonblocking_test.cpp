// The C++ API's requests. tests/preload has the random calls.
#include <gtest/gtest.h>

#include <numeric>

#include "allfold/allfold.hpp"
#include "support/expect_error.hpp"

namespace allfold::testing {
namespace {

TEST(Requests, EveryTypedFormGivesWhatTheBlockingOneGives) {
  const Communicator world{MPI_COMM_WORLD};
  const auto ranks = static_cast<std::size_t>(world.size());
  std::vector<std::uint8_t> values(ranks * 3);
  std::iota(values.begin(), values.end(), 100 + world.rank());
  std::vector<std::size_t> counts(ranks, 2);
  counts.back() += ranks;
  const auto results = [&](const auto& form, const auto& complete) {
    std::vector<std::vector<std::uint8_t>> all(6, values);
    const std::span input{std::as_const(values)};
    complete([&] { return form.allreduce(std::span{all[0]}, sum); });
    complete([&] { return form.reduce(input, std::span{all[1]}, max, world.size() - 1); });
    complete([&] { return form.reduce_scatter_block(input, std::span{all[2]}.first(3), sum); });
    complete([&] {
      return form.reduce_scatter(input, std::span{all[3]}.first(counts[world.rank()]), counts, sum);
    });
    complete([&] { return form.scan(std::span{all[4]}, prod); });
    complete([&] { return form.exscan(input, std::span{all[5]}, bit_xor); });
    return all;
  };
  const auto expected = results(world, [](const auto& call) { call(); });
  EXPECT_EQ(results(world.nonblocking(), [](const auto& call) { call().wait(); }), expected);
  EXPECT_EQ(results(world.persistent(), [](const auto& call) { call().start(); }), expected);
}

TEST(Requests, SumsThatRoundOnceHaveTheBitsOfTheBlockingCall) {
  const Communicator world{MPI_COMM_WORLD};
  const auto expect_same_bits = [&](auto blocking, const Options& options) {
    auto deferred = blocking;
    world.allreduce(std::span{blocking}, sum, options);
    world.nonblocking().allreduce(std::span{deferred}, sum, options).wait();
    EXPECT_EQ(std::memcmp(blocking.data(), deferred.data(), std::span{blocking}.size_bytes()), 0);
  };
  // In plain steps, the large terms swallow small ones, and the order decides which.
  std::vector<double> doubles(1000, 1.0 + world.rank());
  std::vector<Float16> halves(1000, Float16::from_float(1.0F));
  for (std::size_t at = world.rank(); at < doubles.size(); at += world.size()) {
    doubles[at] = 0x1p54;
    halves[at] = Float16::from_float(2048.0F);
  }
  expect_same_bits(doubles, {.reproducible = true});
  expect_same_bits(halves, {});
}

TEST(Requests, APersistentOneReadsItsInputAtEachStartAndKeepsItsOp) {
  const Communicator world{MPI_COMM_WORLD};
  std::array<int, 2> value{};
  Request request = world.persistent().allreduce(
      std::span{value}, make_op<int>([](int /*left*/, int right) { return right; }));
  EXPECT_TRUE(request.test());
  for (int round = 1; round <= 3; ++round) {
    value.fill(round * (world.rank() + 1));
    request.start();
    EXPECT_TRUE(fails_with(ErrorCode::invalid_argument, "still running", [&] { request.start(); }));
    while (!request.test()) {
    }
    EXPECT_EQ(value[1], round * world.size());
  }
}

TEST(Requests, AssignmentWaitsAndLeavesPaddingUntouched) {
  const Communicator world{MPI_COMM_WORLD};
  Loc<short, int> pair{};
  const std::span bytes = std::as_writable_bytes(std::span{&pair, 1});
  pair = {static_cast<short>(-world.rank()), world.rank()};
  bytes[2] = static_cast<std::byte>(world.rank() + 1);
  Request request = world.nonblocking().allreduce(std::span{&pair, 1}, minloc);
  request = {};
  EXPECT_EQ(pair.index, world.size() - 1);
  EXPECT_EQ(bytes[2], static_cast<std::byte>(world.rank() + 1));
}

TEST(Requests, ErrorsNameTheirCause) {
  const Communicator world{MPI_COMM_WORLD};
  std::array<float, 2> data{};
  EXPECT_TRUE(fails_with(ErrorCode::invalid_op, "scan: op bit_or",
                         [&] { world.nonblocking().scan(std::span{data}, bit_or).wait(); }));
  Request request = world.nonblocking().scan(std::span{data}, sum);
  request.wait();
  EXPECT_TRUE(fails_with(ErrorCode::invalid_argument, "not persistent", [&] { request.start(); }));
}

TEST(Requests, WaitThrowsWhatTheOpThrew) {
  const Communicator world{MPI_COMM_WORLD};
  std::array<int, 1> data{};
  bool has_thrown = false;
  const UserOp refuse = make_op<int>([&](int, int) -> int {
    has_thrown = true;
    throw std::domain_error{"refused"};
  });
  Request request = world.nonblocking().allreduce(std::span{data}, refuse);
  bool has_caught = false;
  try {
    request.wait();
  } catch (const std::domain_error&) {
    has_caught = true;
  }
  EXPECT_EQ(has_caught, has_thrown);
  world.allreduce(std::span{&has_caught, 1}, logical_or);
  EXPECT_EQ(has_caught, world.size() > 1);
}

}  // namespace
}  // namespace allfold::testing
