#include <gtest/gtest.h>

#include "allfold/allfold.hpp"
#include "mpi/collectives.hpp"
#include "support/exact_reference.hpp"
#include "support/expect_error.hpp"

namespace allfold::testing {
namespace {

using kernels::bits_of;

template <class T>
using Columns = std::vector<std::vector<T>>;

template <class T>
std::vector<T> row_of(const Columns<T>& columns, int rank) {
  std::vector<T> row;
  for (const auto& column : columns) row.push_back(column[rank]);
  return row;
}

/// The columns repeat, so that a long message needs few exact sums.
template <class T>
Columns<T> drawn_columns(Random& random, std::size_t count, int ranks, int spread) {
  Columns<T> columns;
  for (std::size_t at = 0; at < count; ++at) {
    columns.push_back(at < 61 ? awkward_floats<T>(random, ranks, spread) : columns[at - 61]);
  }
  return columns;
}

/// As a drop-in call, which may leave a young communicator to the MPI, but never its arithmetic.
void reduce_as_drop_in(const mpi::ReductionArguments& arguments, MPI_Comm comm, bool reproducible) {
  const auto refuse = [] {
    ADD_FAILURE() << "the call was forwarded as it is";
    return MPI_SUCCESS;
  };
  const mpi::OwnCall native{refuse};
  mpi::perform(arguments, {comm, {.reproducible = reproducible}, &native});
}

template <class T>
void check_every_reduction(MPI_Comm comm, std::size_t share) {
  const Communicator ranks{comm};
  const int self = ranks.rank();
  Random random{share};
  const Columns<T> columns = drawn_columns<T>(random, share * ranks.size(), ranks.size(), 12);
  const std::vector<T> send = row_of(columns, self);
  using enum Collective;
  for (const Collective kind : {allreduce, reduce, reduce_scatter, scan, exscan}) {
    std::vector<T> receive(send.size());
    const std::size_t count = kind == reduce_scatter ? share : send.size();
    reduce_as_drop_in({kind, send.data(), receive.data(), {count}, type_of<T>(), sum}, comm, true);
    const int operands = kind == scan ? self + 1 : kind == exscan ? self : ranks.size();
    if (operands < 2 || (kind == reduce && self != 0)) continue;
    for (std::size_t at = 0; at < count; ++at) {
      const auto& column = columns[at + (kind == reduce_scatter ? self * share : 0)];
      const T expected =
          at < 61 ? exact_sum_of<T>({column.begin(), column.begin() + operands}) : receive[at - 61];
      ASSERT_EQ(bits_of(receive[at]), bits_of(expected));
    }
  }
}

TEST(Sums, EveryReproducibleReductionRoundsOnceOnEveryRoute) {
  check_every_reduction<float>(MPI_COMM_WORLD, 3);
  check_every_reduction<double>(MPI_COMM_WORLD, 5001);
  check_every_reduction<BFloat16>(MPI_COMM_WORLD, 700);
  MPI_Comm young = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &young);
  check_every_reduction<double>(young, 9);
  check_every_reduction<Float16>(young, 9);
  MPI_Comm_free(&young);
}

TEST(Sums, TheBitsDependOnNeitherRankOrderNorLayout) {
  const Communicator world{MPI_COMM_WORLD};
  Random random{2};
  constexpr std::size_t count = 1200;
  Columns<double> columns = drawn_columns<double>(random, count, world.size(), 130);
  std::vector<double> expected = row_of(columns, world.rank());
  world.allreduce(std::span{expected}, sum, {.reproducible = true});

  for (auto& column : columns) std::ranges::shuffle(column, random);
  const std::vector<double> own = row_of(columns, world.rank());
  std::vector<double> spaced(2 * count, 77);
  for (std::size_t at = 0; at < count; ++at) spaced[at / 2 * 4 + at % 2] = own[at];
  MPI_Datatype every_other = MPI_DATATYPE_NULL;
  MPI_Type_vector(count / 2, 1, 2, MPI_C_DOUBLE_COMPLEX, &every_other);
  MPI_Type_commit(&every_other);
  world.allreduce(MPI_IN_PLACE, spaced.data(), 1, every_other, sum, {.reproducible = true});
  MPI_Type_free(&every_other);
  for (std::size_t at = 0; at < count; ++at) {
    ASSERT_EQ(bits_of(spaced[at / 2 * 4 + at % 2]), bits_of(expected[at]));
    ASSERT_EQ(spaced[at / 2 * 4 + at % 2 + 2], 77);
  }
}

TEST(Sums, TheBitsAreTheSameWithinANodeAndByWayOfTheMpi) {
  const Communicator world{MPI_COMM_WORLD};
  Random random{4};
  const std::vector<float> own =
      row_of(drawn_columns<float>(random, 9000, world.size(), 40), world.rank());
  std::vector<float> blocking(own.size());
  std::vector<float> carried(own.size());
  world.allreduce(std::span{own}, std::span{blocking}, sum, {.reproducible = true});
  world.nonblocking()
      .allreduce(std::span{own}, std::span{carried}, sum, {.reproducible = true})
      .wait();
  EXPECT_TRUE(
      std::ranges::equal(std::as_bytes(std::span{blocking}), std::as_bytes(std::span{carried})));
}

template <class T>
void check_rounding_once(MPI_Comm comm) {
  const Communicator ranks{comm};
  // Rounding at each step would lose every small term, in rank order.
  const float half_step = std::ldexp(1.0F, -kernels::FloatFormat<T>::fraction_bits - 1);
  std::vector<T> data(100, T::from_float(ranks.rank() == 0 ? 1 : half_step));
  const auto reduce_all = [&](BuiltinOp op) {
    reduce_as_drop_in(
        {Collective::allreduce, MPI_IN_PLACE, data.data(), {data.size()}, type_of<T>(), op}, comm,
        false);
  };
  reduce_all(sum);
  const float total = 1 + static_cast<float>(ranks.size() - 1) * half_step;
  for (const T value : data) ASSERT_EQ(value.bits, T::from_float(total).bits);
  if (ranks.size() < 3) return;
  // Any product of the first two overflows a float16.
  const std::array<float, 4> factors{4096, 4096, 0x1p-13F, 1};
  std::ranges::fill(data, T::from_float(factors[std::min(ranks.rank(), 3)]));
  reduce_all(prod);
  for (const T value : data) ASSERT_EQ(static_cast<float>(value), 2048);
}

TEST(Sums, SixteenBitFloatsRoundOnce) {
  MPI_Comm young = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &young);
  for (MPI_Comm comm : {young, MPI_COMM_WORLD}) {
    check_rounding_once<Float16>(comm);
    check_rounding_once<BFloat16>(comm);
  }
  MPI_Comm_free(&young);
}

TEST(Sums, ASumThatCannotBeReproducedIsRefused) {
  const Communicator world{MPI_COMM_WORLD};
  std::array<long double, 1> data{1};
  EXPECT_TRUE(fails_with(ErrorCode::invalid_type, "long double",
                         [&] { world.allreduce(std::span{data}, sum, {.reproducible = true}); }));
  EXPECT_EQ(data[0], 1);
}

template <class T>
void check_array_sums() {
  const Communicator world{MPI_COMM_WORLD};
  Random random{3};
  for (const std::size_t count : {0, 1, 7, 3000, 3001, 3002}) {
    const auto values = awkward_floats<T>(random, count, 1 << draw(random, 2, 10), 4 * count);
    std::vector<std::size_t> cuts{0, count};
    for (int rank = 1; rank < world.size(); ++rank) cuts.push_back(draw(random, 0UL, count));
    std::ranges::sort(cuts);
    const std::span<const T> own{values.data() + cuts[world.rank()],
                                 values.data() + cuts[world.rank() + 1]};
    ASSERT_EQ(bits_of(world.sum_of(own)), bits_of(exact_sum_of(values)));
  }
}

TEST(Sums, AnArraysSumIsExactAtAnySplit) {
  check_array_sums<float>();
  check_array_sums<double>();
}

}  // namespace
}  // namespace allfold::testing
