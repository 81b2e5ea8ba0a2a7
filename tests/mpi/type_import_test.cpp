#include "mpi/type_import.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "allfold/allfold.hpp"
#include "kernels/pack.hpp"
#include "support/expect_error.hpp"
#include "support/random_layout.hpp"

namespace allfold::testing {
namespace {

/// Makes random datatypes with every constructor, and frees them at the end.
class TypeFactory {
 public:
  explicit TypeFactory(std::uint64_t seed) : random_{seed} {}
  TypeFactory(const TypeFactory&) = delete;
  TypeFactory& operator=(const TypeFactory&) = delete;
  ~TypeFactory() {
    for (MPI_Datatype& type : made_) MPI_Type_free(&type);
  }

  MPI_Datatype make(int depth) {
#if defined(OPEN_MPI) && OMPI_MAJOR_VERSION >= 5
    // It packs complex numbers from the wrong place if their stride is no multiple of their size.
    const MPI_Datatype widest = MPI_LONG_INT;
#else
    const MPI_Datatype widest = MPI_C_DOUBLE_COMPLEX;
#endif
    const std::array predefined{MPI_CHAR,      MPI_SHORT,      MPI_INT,  MPI_DOUBLE,
                                MPI_SHORT_INT, MPI_DOUBLE_INT, MPI_2INT, widest};
    if (depth == 0) return predefined[number(0, predefined.size() - 1)];
    MPI_Datatype type = construct(make(number(0, depth - 1)), depth);
    MPI_Type_commit(&type);
    return made_.emplace_back(type);
  }

 private:
  int number(int low, int high) { return draw(random_, low, high); }

  template <class Integer>
  std::array<Integer, 3> numbers(int low, int high) {
    return {number(low, high), number(low, high), number(low, high)};
  }

  MPI_Datatype construct(MPI_Datatype item, int depth) {
    const int count = number(1, 3);
    const int length = number(1, 3);
    auto lengths = numbers<int>(0, 3);
    lengths[0] = length;
    const auto places = numbers<int>(-9, 9);
    const auto addresses = numbers<MPI_Aint>(-200, 200);
    // Open MPI takes a stride of -1 byte to mean "the extent".
    const MPI_Aint stride = 2 * number(-60, 60);
    MPI_Datatype type = MPI_DATATYPE_NULL;
    switch (number(0, 11)) {
      case 0: MPI_Type_contiguous(count, item, &type); break;
      case 1: MPI_Type_vector(count, length, 2 * places[0], item, &type); break;
      case 2: MPI_Type_create_hvector(count, length, stride, item, &type); break;
      case 3: MPI_Type_indexed(count, lengths.data(), places.data(), item, &type); break;
      case 4: MPI_Type_create_hindexed(count, lengths.data(), addresses.data(), item, &type); break;
      case 5: MPI_Type_create_indexed_block(count, length, places.data(), item, &type); break;
      case 6: MPI_Type_create_hindexed_block(count, length, addresses.data(), item, &type); break;
      case 7: MPI_Type_create_resized(item, addresses[0], 2 * number(1, 60), &type); break;
      case 8: MPI_Type_dup(item, &type); break;
      case 9: return subarray(item);
      case 10: return distributed_array(item);
      default: {
        const std::array items{item, make(number(0, depth - 1)), make(0)};
        MPI_Type_create_struct(count, lengths.data(), addresses.data(), items.data(), &type);
      }
    }
    return type;
  }

  int order() { return number(0, 1) == 0 ? MPI_ORDER_C : MPI_ORDER_FORTRAN; }

  MPI_Datatype subarray(MPI_Datatype item) {
    const auto lengths = numbers<int>(1, 3);
    const auto starts = numbers<int>(0, 2);
    auto sizes = numbers<int>(0, 2);
    for (std::size_t axis = 0; axis < sizes.size(); ++axis)
      sizes[axis] += starts[axis] + lengths[axis];
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_create_subarray(number(1, 3), sizes.data(), lengths.data(), starts.data(), order(),
                             item, &type);
    return type;
  }

  MPI_Datatype distributed_array(MPI_Datatype item) {
    const int axes = number(1, 2);
    const auto sizes = numbers<int>(7, 11);
    auto grid = numbers<int>(1, 3);
    std::array<int, 3> kinds{};
    std::array<int, 3> blocks{};
    int processes = 1;
    for (int axis = 0; axis < axes; ++axis) {
      kinds[axis] = std::array{MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_BLOCK,
                               MPI_DISTRIBUTE_CYCLIC}[number(0, 2)];
      blocks[axis] = kinds[axis] == MPI_DISTRIBUTE_CYCLIC && number(0, 1) == 0
                         ? number(1, 3)
                         : MPI_DISTRIBUTE_DFLT_DARG;
      if (kinds[axis] == MPI_DISTRIBUTE_NONE) grid[axis] = 1;
      processes *= grid[axis];
    }
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_create_darray(processes, number(0, processes - 1), axes, sizes.data(), kinds.data(),
                           blocks.data(), grid.data(), order(), item, &type);
    return type;
  }

  Random random_;
  std::vector<MPI_Datatype> made_;
};

void expect_same_as_mpi(MPI_Datatype type, int count) {
  const Layout layout = mpi::import_layout(type);
  int size = 0;
  MPI_Aint true_lower_bound = 0;
  MPI_Aint true_extent = 0;
  MPI_Type_size(type, &size);
  MPI_Type_get_true_extent(type, &true_lower_bound, &true_extent);
  ASSERT_EQ(layout.size().value(), static_cast<std::size_t>(size));
  ASSERT_EQ(layout.true_lower_bound().value(), true_lower_bound);
  ASSERT_EQ(layout.true_extent().value(), true_extent);

  const Count items{static_cast<std::size_t>(count)};
  std::vector<std::byte> memory(layout.footprint(items).size().value());
  std::ranges::generate(memory,
                        [random = std::minstd_rand{}]() mutable { return std::byte(random()); });
  const std::byte* base = layout.base_within(memory.data(), items);
  std::vector<std::byte> ours(size * count);
  std::vector<std::byte> theirs(size * count);
  kernels::pack({base, items, &layout}, Bytes{}, ours);
  int position = 0;
  MPI_Pack(base, count, type, theirs.data(), size * count, &position, MPI_COMM_SELF);
  ASSERT_TRUE(ours == theirs);
}

RC_GTEST_PROP(TypeImport, RandomTypesPackAsMpiPacksThem, (std::uint64_t seed)) {
  TypeFactory factory{seed};
  for (int trial = 0; trial < 10; ++trial) expect_same_as_mpi(factory.make(3), 1 + trial % 3);
}

TEST(TypeImport, ANegativeExtentWalksBackwards) {
  MPI_Datatype backwards = MPI_DATATYPE_NULL;
  MPI_Type_create_resized(MPI_INT, 0, -8, &backwards);
  MPI_Type_commit(&backwards);
  const std::array in{1, 2, 3, 4, 5};
  std::array inout{10, 20, 30, 40, 50};
  reduce_local(&in[4], &inout[4], 3, backwards, sum);
  EXPECT_EQ(inout, (std::array{11, 20, 33, 40, 55}));
  MPI_Type_free(&backwards);
}

TEST(TypeImport, FortranKindsKeepTheirArithmetic) {
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_create_f90_real(15, MPI_UNDEFINED, &type);
  EXPECT_EQ(mpi::import_layout(type).uniform_element(), element_of<double>);
  MPI_Type_create_f90_complex(6, MPI_UNDEFINED, &type);
  EXPECT_EQ(mpi::import_layout(type).uniform_element(), element_of<std::complex<float>>);
  MPI_Type_create_f90_integer(4, &type);
  EXPECT_EQ(mpi::import_layout(type).uniform_element(), element_of<short>);
  EXPECT_EQ(mpi::import_layout(MPI_2DOUBLE_PRECISION).uniform_element(),
            (element_of<Loc<double, double>>));
}

TEST(TypeImport, AReusedHandleGetsItsNewLayout) {
  for (int length = 1; length <= 4; ++length) {
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_contiguous(length, MPI_INT, &type);
    MPI_Type_commit(&type);
    const std::array in{1, 1, 1, 1};
    std::array<int, 4> inout{};
    reduce_local(in.data(), inout.data(), 1, type, sum);
    EXPECT_EQ(std::reduce(inout.begin(), inout.end()), length);
    MPI_Type_free(&type);
  }
}

TEST(TypeImport, NestingPastTheLimitIsRefused) {
  std::vector<MPI_Datatype> levels(300);
  MPI_Datatype item = MPI_INT;
  for (MPI_Datatype& level : levels) {
    MPI_Type_contiguous(1, item, &level);
    item = level;
  }
  EXPECT_TRUE(fails_with(ErrorCode::invalid_type, "256 levels", [&] { mpi::import_layout(item); }));
  for (MPI_Datatype& level : levels) MPI_Type_free(&level);
}

#ifdef ALLFOLD_HAS_LARGE_COUNTS
TEST(TypeImport, LargeCountConstructorsAreRead) {
  const std::array<MPI_Count, 2> sizes{5, 4};
  const std::array<MPI_Count, 2> lengths{2, 3};
  const std::array<MPI_Count, 2> starts{3, 1};
  std::array<MPI_Datatype, 4> types{};
  MPI_Type_create_subarray_c(2, sizes.data(), lengths.data(), starts.data(), MPI_ORDER_C, MPI_INT,
                             types.data());
  MPI_Type_indexed_c(2, lengths.data(), starts.data(), types[0], &types[1]);
  MPI_Type_create_hvector_c(2, 1, -1000, types[1], &types[2]);
  MPI_Type_commit(&types[2]);
  expect_same_as_mpi(types[2], 2);
  MPI_Type_contiguous_c(MPI_Count{1} << 33, MPI_SHORT, &types[3]);
  EXPECT_EQ(mpi::import_layout(types[3]).size(), Bytes{std::size_t{1} << 34});
  for (MPI_Datatype& type : types) MPI_Type_free(&type);
}
#endif

}  // namespace
}  // namespace allfold::testing
