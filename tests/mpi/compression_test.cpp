#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <random>

#include "allfold/allfold.hpp"
#include "engine/compression/streams.hpp"
#include "memory/fill_payload.hpp"
#include "support/expect_error.hpp"

namespace allfold::testing {
namespace {

constexpr double asked_bound = 1e-3;
constexpr double land = -1e30;
constexpr double untouched = 77;

/// Smooth, with a stretch of land that differs between ranks.
double sea(int rank, std::size_t index) {
  if ((index + 40 * static_cast<std::size_t>(rank)) % 1000 > 900) return land;
  return 10 * std::sin(static_cast<double>(index) / 300 + rank);
}

/// Numbers that lie `stride` apart, between others that no call may change.
template <class T>
class Field {
 public:
  Field(std::size_t length, std::size_t stride)
      : stride_{stride}, cells_((length + 2) * stride, static_cast<T>(untouched)) {
    MPI_Type_create_resized(sizeof(T) == 4 ? MPI_FLOAT : MPI_DOUBLE, 0,
                            static_cast<MPI_Aint>(stride * sizeof(T)), &type);
    MPI_Type_commit(&type);
  }
  Field(const Field&) = delete;
  Field& operator=(const Field&) = delete;
  ~Field() {
    MPI_Type_free(&type);
    bool is_intact = cells_.front() == untouched && cells_[cells_.size() - stride_] == untouched;
    for (std::size_t cell = 1; stride_ > 1 && cell < cells_.size(); cell += stride_) {
      is_intact &= cells_[cell] == untouched;
    }
    EXPECT_TRUE(is_intact);
  }

  T* data() { return cells_.data() + stride_; }

  void set(std::size_t first, std::size_t count, int rank) {
    T* cell = data() + first * stride_;
    for (std::size_t index = 0; index < count; ++index) {
      cell[index * stride_] = static_cast<T>(sea(rank, index));
    }
  }

  /// The largest error from `first` on, less the final rounding. Land must be exact.
  double error(std::size_t first, std::size_t count, FunctionRef<double(std::size_t)> exact) {
    const T* cell = data() + first * stride_;
    double worst = 0;
    for (std::size_t index = 0; index < count; ++index) {
      const double wanted = exact(index);
      const double got = cell[index * stride_];
      const double rounding = wanted == static_cast<T>(land)
                                  ? 0
                                  : std::abs(got) * std::numeric_limits<T>::epsilon() / 2;
      if (const double off = std::abs(got - wanted) - rounding; !(off <= worst))
        worst = std::isnan(off) ? INFINITY : off;
    }
    return worst;
  }
  double error(std::size_t first, std::size_t count, int rank) {
    return error(first, count,
                 [&](std::size_t index) -> double { return static_cast<T>(sea(rank, index)); });
  }

  void expect_same_bits_everywhere() {
    std::vector<T> own(cells_.size() / stride_);
    for (std::size_t index = 0; index < own.size(); ++index) own[index] = cells_[index * stride_];
    std::vector<T> first = own;
    MPI_Bcast(first.data(), static_cast<int>(own.size() * sizeof(T)), MPI_BYTE, 0, MPI_COMM_WORLD);
    EXPECT_EQ(std::memcmp(own.data(), first.data(), own.size() * sizeof(T)), 0);
  }

  MPI_Datatype type = MPI_DATATYPE_NULL;

 private:
  std::size_t stride_;
  std::vector<T> cells_;
};

class Compression : public ::testing::Test {
 protected:
  /// Shares of `length`, or of varying lengths, one of which is 0.
  void divide(std::size_t length, bool varies) {
    for (int owner = 0; owner < ranks; ++owner) {
      counts[owner] = varies ? length * ((owner + 1) % 3) / 2 : length;
      starts[owner] =
          owner == 0 ? 0 : starts[owner - 1] + static_cast<std::ptrdiff_t>(counts[owner - 1]);
    }
    total = starts.back() + counts.back();
  }

  template <class T>
  [[nodiscard]] double folded(BuiltinOp op, std::size_t index) const {
    double result = 0;
    for (int owner = 0; owner < ranks; ++owner) {
      const double value = static_cast<T>(sea(owner, index));
      if (value == static_cast<T>(land)) return value;
      result = owner == 0  ? value
               : op == sum ? result + value
               : op == min ? std::min(result, value)
                           : std::max(result, value);
    }
    return result;
  }

  template <class T>
  void reduce_all_ways(std::size_t length, BuiltinOp op, bool in_place, std::size_t stride) {
    SCOPED_TRACE(fmt::format("{} x {} bytes, {}, in place {}", length, sizeof(T), name_of(Op{op}),
                             in_place));
    const auto run = [&](std::size_t sent, std::size_t first, std::size_t kept, bool is_in_place,
                         const auto& call) {
      Field<T> input{sent, stride};
      Field<T> output{kept, stride};
      Field<T>& result = is_in_place ? input : output;
      input.set(0, sent, rank);
      call(is_in_place ? MPI_IN_PLACE : input.data(), result);
      EXPECT_LE(
          result.error(0, kept, [&](std::size_t index) { return folded<T>(op, first + index); }),
          *options.error_bound + 1e-14);
      if (!is_in_place) {
        EXPECT_EQ(input.error(0, sent, rank), 0);
      }
    };
    run(length, 0, length, in_place, [&](const void* send, Field<T>& result) {
      world.allreduce(send, result.data(), length, result.type, op, options);
      result.expect_same_bits_everywhere();
    });
    run(length, 0, rank == root ? length : 0, in_place && rank == root,
        [&](const void* send, Field<T>& result) {
          world.reduce(send, result.data(), length, result.type, op, root, options);
        });
    for (const bool varies : {false, true}) {
      divide(length / 2, varies);
      run(total, starts[rank], counts[rank], in_place, [&](const void* send, Field<T>& result) {
        if (varies)
          return world.reduce_scatter(send, result.data(), counts, result.type, op, options);
        world.reduce_scatter_block(send, result.data(), counts[0], result.type, op, options);
      });
    }
  }

  template <class T>
  void move_all_ways(std::size_t length, bool varies) {
    SCOPED_TRACE(fmt::format("{} x {} bytes, varies {}", length, sizeof(T), varies));
    const double bound = *options.error_bound;
    divide(length, varies);
    const std::size_t count = counts[rank];
    Field<T> own{count, 1U + rank % 2};
    Field<T> whole{total, 2U - rank % 2};
    const auto expect_all = [&](Field<T>& field, double allowed) {
      for (int owner = 0; owner < ranks; ++owner)
        EXPECT_LE(field.error(starts[owner], counts[owner], owner), allowed);
    };

    for (int owner = 0; owner < ranks && rank == root; ++owner)
      whole.set(starts[owner], counts[owner], owner);
    varies ? world.scatterv(whole.data(), counts, starts, whole.type, own.data(), count, own.type,
                            root, options)
           : world.scatter(whole.data(), count, whole.type, own.data(), count, own.type, root,
                           options);
    EXPECT_LE(own.error(0, count, rank), bound);
    world.bcast(whole.data(), total, whole.type, root, options);
    expect_all(whole, rank == root ? 0 : bound);

    own.set(0, count, rank);
    Field<T> gathered{total, 1};
    varies ? world.gatherv(own.data(), count, own.type, gathered.data(), counts, starts,
                           gathered.type, root, options)
           : world.gather(own.data(), count, own.type, gathered.data(), count, gathered.type, root,
                          options);
    if (rank == root) expect_all(gathered, bound);

    for (const void* send : {static_cast<void*>(own.data()), MPI_IN_PLACE}) {
      Field<T> everywhere{total, 2U - rank % 2};
      if (send == MPI_IN_PLACE) everywhere.set(starts[rank], count, rank);
      varies ? world.allgatherv(send, count, own.type, everywhere.data(), counts, starts,
                                everywhere.type, options)
             : world.allgather(send, count, own.type, everywhere.data(), count, everywhere.type,
                               options);
      expect_all(everywhere, bound);
      everywhere.expect_same_bits_everywhere();
    }
    EXPECT_EQ(own.error(0, count, rank), 0);
  }

  Communicator world{MPI_COMM_WORLD};
  int rank = world.rank();
  int ranks = world.size();
  int root = ranks / 2;
  Options options{.error_bound = asked_bound, .fill = land};
  std::vector<std::size_t> counts = std::vector<std::size_t>(ranks);
  std::vector<std::ptrdiff_t> starts = std::vector<std::ptrdiff_t>(ranks);
  std::size_t total = 0;
};

TEST_F(Compression, ReductionsKeepTheBoundAndTheFill) {
  for (const std::size_t length : {0, 2, 4099}) {
    reduce_all_ways<float>(length, sum, false, 1);
    reduce_all_ways<double>(length, min, true, 1 + rank % 2);
  }
  reduce_all_ways<float>(20'001, max, false, 2);
  reduce_all_ways<float>(20'001, sum, true, 1);
}

TEST_F(Compression, MoversKeepTheBoundAndLeaveTheirInput) {
  for (const std::size_t length : {0, 1, 4099}) {
    move_all_ways<float>(length, false);
    move_all_ways<double>(length, true);
  }
}

TEST_F(Compression, LongMessagesTakeMoreWindowsThanRunAtOnce) {
  reduce_all_ways<double>(300'000, sum, true, 1);
  move_all_ways<double>(70'000, true);
}

TEST_F(Compression, BoundZeroIsLossless) {
  options.error_bound = 0;
  move_all_ways<float>(3000, false);
  reduce_all_ways<double>(3000, max, false, 1);
}

TEST_F(Compression, ThreadsChangeNoBitAndFewBytesTravel) {
  std::vector<double> single(150'000);
  for (std::size_t index = 0; index < single.size(); ++index) single[index] = sea(rank, index);
  std::vector<double> threaded = single;
  engine::take_savings();
  world.allreduce(std::span{single}, sum, options);
  const engine::Traffic traffic = engine::take_savings().traffic;
  EXPECT_GE(traffic.plain, ranks == 1 ? 0 : single.size() * sizeof(double));
  EXPECT_LE(traffic.sent, traffic.plain / 4);
  options.threads = 2 - rank % 2;
  world.allreduce(std::span{threaded}, sum, options);
  EXPECT_EQ(single, threaded);
}

TEST_F(Compression, ValuesThatCannotBeQuantisedStillAdd) {
  const float huge = std::ldexp(1.0F, 100);
  std::array<float, 4> values{rank == 0 ? NAN : 1, rank == root ? INFINITY : 1, huge, 0.5F};
  world.allreduce(std::span{values}, sum, {.error_bound = asked_bound});
  EXPECT_TRUE(std::isnan(values[0]));
  EXPECT_EQ(values[1], INFINITY);
  EXPECT_EQ(values[2], huge * static_cast<float>(ranks));
  EXPECT_NEAR(values[3], 0.5 * ranks, asked_bound);
}

TEST_F(Compression, LongDataThatDoesNotShrinkTravelsPlainIfThatRoundsOnce) {
  std::vector<double> noise(270'000);
  std::mt19937_64 random{1};
  for (double& value : noise) value = static_cast<double>(random() >> 20) * 0x1p40;
  std::vector<double> result(noise.size());
  if (rank == root) noise[1] = land;
  for (const BuiltinOp op : {max, sum}) {
    engine::take_savings();
    world.allreduce(std::span{noise}, std::span{result}, op, options);
    EXPECT_EQ(engine::take_savings().calls, op == sum && ranks > 2 ? 1 : 0);
    EXPECT_EQ(result[1], land);
    EXPECT_EQ(result.back(), noise.back() * (op == sum ? ranks : 1));
  }
}

TEST_F(Compression, SixteenBitFloatsKeepTheBound) {
  std::vector<Float16> values(5000, Float16::from_float(0.3F));
  world.allreduce(std::span{values}, sum, {.error_bound = 0.05});
  EXPECT_NEAR(static_cast<float>(values[4999]), 0.3 * ranks, 0.052);
}

TEST_F(Compression, OnlyTheFillGivesTheFill) {
  for (const double bound : {0.0, asked_bound}) {
    std::array<float, 3> values{rank == 0 ? static_cast<float>(1 - ranks) : 1, 1e-9F, 0};
    world.allreduce(std::span{values}, sum, {.error_bound = bound, .fill = 0});
    EXPECT_EQ(values[0] == 0, ranks == 1);
    EXPECT_NEAR(values[0], 0, asked_bound);
    EXPECT_NE(values[1], 0);
    EXPECT_EQ(values[2], 0);
  }
}

TEST_F(Compression, AnUncompressedPartialSumThatEqualsTheFillIsANumber) {
  const Layout layout = Layout::of(element_of<float>);
  const auto payload = memory::make_fill_payload(sum, element_of<float>, 2);
  std::array<float, 2> running{1, 2};
  std::array<float, 2> ones{1, 1};
  const Buffer buffer{running.data(), Count{2}, &layout};
  std::array<std::byte, sizeof running> wire{};
  payload->encode(buffer, Count{}, wire);
  for (int turn = 0; turn < 2; ++turn) {
    payload->combine(wire.data(), std::as_bytes(std::span{ones}).data(), wire.data(), Count{2});
  }
  payload->decode(wire, buffer, Count{});
  EXPECT_EQ(running, (std::array<float, 2>{3, 2}));
  payload->combine(std::as_bytes(std::span{ones}).data(), std::as_bytes(std::span{ones}).data(),
                   wire.data(), Count{2});
  payload->decode(wire, buffer, Count{});
  EXPECT_EQ(running[0], std::nextafter(2.0F, 0.0F));
}

TEST_F(Compression, ABoundThatCannotBeKeptIsRefused) {
  using enum ErrorCode;
  std::vector<float> floats(5, 1);
  std::vector<int> integers(5, 1);
  const std::span data{floats};
  const auto refuses = [&](ErrorCode code, const char* words, const Options& given,
                           BuiltinOp op = sum) {
    return fails_with(code, words, [&] { world.allreduce(data, op, given); });
  };
  EXPECT_TRUE(refuses(invalid_argument, "error_bound is -1", {.error_bound = -1}));
  EXPECT_TRUE(refuses(invalid_argument, "error_bound is nan", {.error_bound = NAN}));
  EXPECT_TRUE(refuses(invalid_argument, "fill needs", {.fill = 1}));
  EXPECT_TRUE(refuses(invalid_argument, "threads is 0", {.error_bound = 1, .threads = 0}));
  EXPECT_TRUE(refuses(invalid_op, "not prod", options, prod));
  EXPECT_TRUE(fails_with(invalid_type, "floating type",
                         [&] { world.allreduce(std::span{integers}, sum, options); }));
  EXPECT_TRUE(fails_with(invalid_type, "floating type",
                         [&] { world.bcast(std::span{integers}, 0, options); }));
  EXPECT_TRUE(fails_with(invalid_argument, "scan", [&] { world.scan(data, sum, options); }));
  EXPECT_TRUE(fails_with(invalid_argument, "local",
                         [&] { reduce_local(data.first(2), data.last(2), sum, options); }));
  if (ranks > 2) {
    EXPECT_TRUE(
        refuses(invalid_argument, "reproducible", {.reproducible = true, .error_bound = 1}));
  }
  EXPECT_EQ(floats, std::vector<float>(5, 1));
  world.allreduce(data, max, {.reproducible = true, .error_bound = 0});
  EXPECT_EQ(floats[4], 1);
}

TEST_F(Compression, RanksThatDisagreeGetAnErrorAndNoneIsLeftWaiting) {
  if (ranks == 1) GTEST_SKIP();
  std::vector<double> values(100, 1);
  const std::span data{values};
  const bool is_odd = rank == ranks - 1;
  const auto is_noticed = [&](FunctionRef<void(const Communicator&)> call) {
    MPI_Comm copy = MPI_COMM_NULL;
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    const Communicator comm{copy};
    comm.allreduce(data, max, options);
    world.barrier();  // A rank that is still in that call could hear of the next one's fault.
    std::array has_thrown{false};
    try {
      call(comm);
    } catch (const Error&) {
      has_thrown[0] = true;
    }
    world.allreduce(std::span{has_thrown}, logical_or);
    MPI_Comm_free(&copy);
    return has_thrown[0];
  };
  using Comm = const Communicator&;
  EXPECT_TRUE(
      is_noticed([&](Comm comm) { comm.allreduce(data, sum, {.error_bound = is_odd ? 2 : 1}); }));
  EXPECT_TRUE(
      is_noticed([&](Comm comm) { comm.allreduce(data, sum, is_odd ? Options{} : options); }));
  EXPECT_TRUE(
      is_noticed([&](Comm comm) { comm.bcast(data, 0, {.error_bound = 1, .fill = is_odd}); }));
  EXPECT_TRUE(is_noticed([&](Comm comm) { comm.allreduce(data, is_odd ? max : min, options); }));
  EXPECT_TRUE(
      is_noticed([&](Comm comm) { comm.allreduce(data.first(is_odd ? 0 : 9), sum, options); }));
  EXPECT_TRUE(
      is_noticed([&](Comm comm) { comm.allreduce(data.first(is_odd ? 8 : 9), sum, options); }));
  divide(2, false);
  EXPECT_TRUE(is_noticed([&](Comm comm) {
    comm.gatherv(&values[90], is_odd ? 1 : 2, MPI_DOUBLE, values.data(), counts, starts, MPI_DOUBLE,
                 0, options);
  }));
  EXPECT_TRUE(is_noticed([&](Comm comm) {
    comm.bcast(values.data(), is_odd ? 2 : 1, is_odd ? MPI_FLOAT : MPI_DOUBLE, 0, options);
  }));
  // The root leaves the bound out of one call, and so its next is taken for that one.
  EXPECT_TRUE(is_noticed([&](Comm comm) {
    if (rank == 0) comm.bcast(data, 0);
    comm.bcast(data, 0, options);
  }));
}

}  // namespace
}  // namespace allfold::testing
