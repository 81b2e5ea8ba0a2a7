#include <sys/time.h>

#include <atomic>
#include <cfenv>
#include <csignal>
#include <cstring>
#include <numeric>

#include "kernels/blocks.hpp"
#include "kernels/target.hpp"
#include "operands.hpp"
#include "support/expect_error.hpp"
#include "support/guarded_memory.hpp"

namespace allfold::testing {
namespace {

using namespace kernels;
using ByteVector = std::vector<std::byte>;

class EachTarget : public ::testing::TestWithParam<std::string_view> {
 protected:
  const KernelSet& tested = kernels_for(GetParam());
  const KernelSet& reference = kernels_for("reference");
  Random random{1};
};

INSTANTIATE_TEST_SUITE_P(Kernels, EachTarget, ::testing::ValuesIn(available_targets()),
                         [](const auto& target) { return std::string{target.param}; });

/// Runs kernels on operands beside a guard page, with guard bytes on their other side.
class Arena {
 public:
  static constexpr std::size_t size = 12288;
  enum Output : std::uint8_t { on_left, on_right, apart };

  Arena(Random& random, Element element) : element_{element} {
    for (ByteVector& operand : operands_) fill_operands(random, element, operand);
  }

  /// All the output's memory after the kernel has run `start` bytes into it.
  ByteVector run(const KernelSet& set, BuiltinOp op, std::size_t count, Output output,
                 std::size_t start) {
    std::array<std::byte*, 3> at{};
    for (std::size_t operand = 0; operand < at.size(); ++operand) {
      std::memset(memory_[operand].bytes().data(), static_cast<int>(0xa0 + operand), size);
      at[operand] = memory_[operand].bytes().data() + start;
      std::memcpy(at[operand], operands_[operand].data(), span(count));
    }
    set.array(op, element_)(at[0], at[1], at[output], count);
    unify_nans(op, element_, {at[output], span(count)});
    ByteVector result(size);
    std::memcpy(result.data(), memory_[output].bytes().data(), size);
    return result;
  }

  [[nodiscard]] std::size_t span(std::size_t count) const {
    if (count == 0) return 0;
    return (Count{count - 1} * extent_of(element_) + true_extent_of(element_)).value();
  }

 private:
  Element element_;
  std::array<ByteVector, 3> operands_{ByteVector(size), ByteVector(size), ByteVector(size)};
  std::array<GuardedMemory, 3> memory_{GuardedMemory{size}, GuardedMemory{size},
                                       GuardedMemory{size}};
};

TEST_P(EachTarget, ArraysMatchTheReferenceAtAnyLengthAlignmentAndAliasing) {
  for (const Element element : all_elements()) {
    Arena arena{random, element};
    const bool is_rare = element.is_pair() && element.index != Scalar::int32;
    std::vector<std::size_t> counts(3 + (is_rare ? 64 : 192) / extent_of(element).value());
    std::iota(counts.begin(), counts.end(), 0);
    counts.insert(counts.end(), {63, 64, 65, 127, 128, 129, 333});
    for (const BuiltinOp op : ops_for(element)) {
      if (tested.array(op, element) == reference.array(op, element) && &tested != &reference)
        continue;
      for (const std::size_t count : counts) {
        for (const auto output : {Arena::on_left, Arena::on_right, Arena::apart}) {
          const std::size_t start =
              random() % 2 == 0 ? Arena::size - arena.span(count) : random() % 2 * (random() % 64);
          const ByteVector actual = arena.run(tested, op, count, output, start);
          const ByteVector expected = arena.run(reference, op, count, output, start);
          ASSERT_EQ(std::memcmp(actual.data(), expected.data(), Arena::size), 0)
              << name_of(op) << " of " << count << " " << name_of(element) << " at " << start;
        }
      }
    }
  }
}

TEST_P(EachTarget, ACopyIsExactAtAnyLengthAndAlignment) {
  for (int trial = 0; trial < 300; ++trial) {
    const auto size = draw<std::size_t>(random, 256, 3000);
    const GuardedMemory from{
        size, trial % 2 == 0 ? GuardedMemory::Flush::with_start : GuardedMemory::Flush::with_end};
    for (std::byte& byte : from.bytes()) byte = static_cast<std::byte>(random());
    ByteVector expected(size + 600, std::byte{7});
    ByteVector copy = expected;
    std::ranges::copy(from.bytes(), &expected[trial]);
    tested.copy()(from.bytes().data(), &copy[trial], size);
    ASSERT_EQ(copy, expected);
  }
}

TEST_P(EachTarget, Every16BitFloatRoundsAsInTheReference) {
  std::vector<std::uint16_t> numbers(65536);
  std::iota(numbers.begin(), numbers.end(), 0);
  const std::byte* left = std::as_bytes(std::span{numbers}).data();
  for (const Element element : {element_of<Float16>, element_of<BFloat16>}) {
    for (const BuiltinOp op : {sum, prod, min, max}) {
      ByteVector actual(2 * numbers.size());
      fill_operands(random, element, actual);
      ByteVector expected = actual;
      tested.array(op, element)(left, actual.data(), actual.data(), numbers.size());
      reference.array(op, element)(left, expected.data(), expected.data(), numbers.size());
      unify_nans(op, element, actual);
      unify_nans(op, element, expected);
      EXPECT_TRUE(actual == expected) << name_of(op) << " " << name_of(element);
    }
  }
}

/// A program may turn these into traps.
int exceptions_of(ArrayKernel kernel, const ByteVector& left, const ByteVector& right,
                  std::size_t count) {
  ByteVector out(left.size());
  std::feclearexcept(FE_ALL_EXCEPT);
  kernel(left.data(), right.data(), out.data(), count);
  return std::fetestexcept(FE_INVALID | FE_OVERFLOW | FE_DIVBYZERO);
}

TEST_P(EachTarget, IndicesPaddingAndSpareLanesRaiseNoFloatingPointException) {
  for (const Element element : all_elements()) {
    if (element.is_pair() && traits_of(element.index).family == Family::floating) continue;
    const std::size_t extent = extent_of(element).value();
    for (const std::size_t count : {1, 3, 37, 131}) {
      // Every value is 0, and what lies around it has the bits of a NaN of some width.
      ByteVector operand((count + 64) * extent + 8);
      for (const std::uint32_t filler : {0x7ff00001U, 0x7f800001U, 0xffffffffU}) {
        for (std::size_t at = 0; at + 4 <= operand.size(); at += 4)
          std::memcpy(&operand[at], &filler, 4);
        for (std::size_t item = 0; item < count; ++item)
          std::memset(&operand[item * extent], 0, traits_of(element.value).size);
        for (const BuiltinOp op : ops_for(element)) {
          ASSERT_EQ(exceptions_of(tested.array(op, element), operand, operand, count), 0)
              << name_of(op) << " of " << count << " " << name_of(element);
        }
      }
    }
  }
}

TEST_P(EachTarget, AComplexProductThatFitsDoesNotOverflow) {
  // The real part is a difference of two terms whose sum would overflow.
  std::vector<float> left(64, 0x1.ep63F);
  for (std::size_t at = 1; at < left.size(); at += 2) left[at] = 0x1p63F;
  std::vector<float> right(left.size(), 0x1.fp63F);
  for (std::size_t at = 1; at < right.size(); at += 2) right[at] = 0x1p62F;
  const auto bytes = [](const std::vector<float>& values) {
    const auto all = std::as_bytes(std::span{values});
    return ByteVector(all.begin(), all.end());
  };
  const Element element{Scalar::complex64};
  EXPECT_EQ(exceptions_of(tested.array(prod, element), bytes(left), bytes(right), 32), 0);
}

TEST_P(EachTarget, StridedBlocksMatchTheReferenceAndKeepTheirHoles) {
  for (const Element element : all_elements()) {
    if (element.is_pair() && element.index != Scalar::int32) continue;
    for (const BuiltinOp op : ops_for(element)) {
      for (const std::size_t length : {1, 3, 9}) {
        const auto blocks = draw<std::size_t>(random, 2, 90);
        const std::int64_t stride = (Count{length + 1} * extent_of(element)).value();
        ByteVector left(blocks * stride);
        ByteVector actual(left.size());
        fill_operands(random, element, left);
        fill_operands(random, element, actual);
        ByteVector expected = actual;
        for (std::size_t at = 0; at < left.size(); at += stride) {
          reference.array(op, element)(&left[at], &expected[at], &expected[at], length);
        }
        combine_blocks(
            tested, op, {element, blocks, length},
            {{{left.data(), stride}}, {{actual.data(), stride}}, {{actual.data(), stride}}});
        unify_nans(op, element, actual);
        unify_nans(op, element, expected);
        ASSERT_TRUE(actual == expected) << name_of(op) << " " << name_of(element) << " " << length;
      }
    }
  }
}

/// A timer keeps changing the bytes that are not ours, as their owner might. A kernel that loads
/// one before a tick and stores it afterwards undoes the change, even on a single core.
class Neighbour {
 public:
  static bool loses_a_change(std::span<std::byte* const> bytes, int ticks,
                             FunctionRef<void()> kernel) {
    watched = bytes;
    seen = 0;
    lost = false;
    for (std::byte* byte : bytes) *byte = std::byte{0};
    const auto previous = std::signal(SIGALRM, tick);
    const itimerval once{.it_value = {.tv_usec = 40}};
    while (seen < ticks && !lost) {
      const int before = seen;
      setitimer(ITIMER_REAL, &once, nullptr);
      while (seen == before) kernel();
    }
    std::signal(SIGALRM, previous);
    return lost;
  }

 private:
  static void tick(int /*signal*/) {
    const auto old = static_cast<std::byte>(seen.load());
    const auto next = static_cast<std::byte>(++seen);
    for (std::byte* byte : watched) {
      if (std::exchange(*byte, next) != old) lost = true;
    }
  }

  static inline std::span<std::byte* const> watched;
  static inline std::atomic<int> seen;
  static inline std::atomic<bool> lost;
};

TEST(Neighbour, NoticesAStoreOfTheOldValue) {
  ByteVector memory(4096);
  ByteVector copy(memory.size());
  const std::array watched{&memory[2048]};
  EXPECT_TRUE(Neighbour::loses_a_change(watched, 200, [&] {
    copy = memory;
    memory = copy;
  }));
}

TEST_P(EachTarget, NeverStoresToPaddingOrHolesNotEvenTheirOldValue) {
  using enum Scalar;
  for (const Element element :
       {Element{float64, int32}, Element{int64, int32}, Element{int16, int32},
        Element{float32, int8}, Element{float32}, Element{int8}}) {
    const std::size_t length = element.is_pair() ? 70 : 1;
    const std::size_t blocks = 140 / length;
    const std::int64_t stride = (Count{length + 1} * extent_of(element)).value();
    ByteVector left(blocks * stride);
    ByteVector right(left.size());
    ByteVector out(left.size());
    fill_operands(random, element, left);
    fill_operands(random, element, right);
    std::vector<std::byte*> foreign;
    for (std::size_t at = 0; at < out.size(); ++at) {
      const bool in_hole = at % stride / extent_of(element).value() == length;
      if (in_hole || !is_member_byte(element, at)) foreign.push_back(&out[at]);
    }
    const auto run = [&](BuiltinOp op, const ByteVector& second) {
      combine_blocks(tested, op, {element, blocks, length},
                     {{{left.data(), stride}}, {{second.data(), stride}}, {{out.data(), stride}}});
    };
    EXPECT_FALSE(Neighbour::loses_a_change(foreign, 400, [&] {
      run(element.is_pair() ? maxloc : max, right);
      run(element.is_pair() ? minloc : min, out);
      run(replace, out);
    })) << name_of(element);
  }
}

TEST(Targets, EndWithTheReferenceAndStartWithTheAutomaticChoice) {
  EXPECT_EQ(available_targets().back(), "reference");
  EXPECT_EQ(kernels_for("auto").name(), available_targets().front());
}

TEST(Targets, ThatAreUnknownOrMissingAreRefused) {
  EXPECT_TRUE(fails_with(ErrorCode::invalid_setting, "'mmx', which is not a target",
                         [] { kernels_for("mmx"); }));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_setting, "lacks", [] {
    kernels_for("neon");
    kernels_for("sse4");
  }));
}

}  // namespace
}  // namespace allfold::testing
