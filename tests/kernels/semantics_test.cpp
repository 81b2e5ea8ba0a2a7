#include <cmath>
#include <cstring>

#include "kernels/combine.hpp"
#include "kernels/storage.hpp"
#include "kernels/target.hpp"
#include "operands.hpp"
#include "support/expect_error.hpp"

namespace allfold::testing {
namespace {

using namespace kernels;

/// Whether every target gives the bits of `expected`, in a vector's body and in its tail.
bool gives_bytes(BuiltinOp op, Element element, const void* left, const void* right,
                 const void* expected) {
  constexpr std::size_t count = 67;
  const std::size_t extent = extent_of(element).value();
  std::vector<std::byte> lefts(count * extent);
  std::vector<std::byte> out(lefts.size());
  for (const std::string_view target : available_targets()) {
    for (std::size_t at = 0; at < out.size(); at += extent) {
      std::memcpy(&lefts[at], left, extent);
      std::memcpy(&out[at], right, extent);
    }
    kernels_for(target).array(op, element)(lefts.data(), out.data(), out.data(), count);
    for (std::size_t at = 0; at < out.size(); ++at) {
      const std::byte wanted = static_cast<const std::byte*>(expected)[at % extent];
      if (is_member_byte(element, at) && out[at] != wanted) return false;
    }
  }
  return true;
}

/// The same, in both operand orders.
template <class T>
bool gives(BuiltinOp op, T one, T other, T expected, Element element = element_of<T>) {
  return gives_bytes(op, element, &one, &other, &expected) &&
         gives_bytes(op, element, &other, &one, &expected);
}

TEST(Semantics, SignedOverflowWraps) {
  EXPECT_TRUE(gives<std::int8_t>(sum, 127, 1, -128));
  EXPECT_TRUE(gives<std::int8_t>(prod, 100, -3, -44));
  EXPECT_TRUE(gives<std::uint16_t>(prod, 65535, 65535, 1));
  EXPECT_TRUE(gives<std::int32_t>(sum, INT32_MAX, 1, INT32_MIN));
  EXPECT_TRUE(gives<std::int64_t>(prod, INT64_MAX, 2, -2));
}

TEST(Semantics, IntegerMinAndMaxRespectTheSign) {
  EXPECT_TRUE(gives<std::int64_t>(min, -1, 1, -1));
  EXPECT_TRUE(gives<std::uint64_t>(max, UINT64_MAX, 1, UINT64_MAX));
}

TEST(Semantics, MinAndMaxOrderZerosAndGiveOneNan) {
  EXPECT_TRUE(gives(min, 0.0, -0.0, -0.0));
  EXPECT_TRUE(gives(max, 0.0F, -0.0F, 0.0F));
  EXPECT_TRUE(gives(max, -2.0, -3.0, -2.0));
  EXPECT_TRUE(gives(min, -std::nanf("7"), -INFINITY, std::bit_cast<float>(0x7fc00000)));
  EXPECT_TRUE(gives(max, std::nan("1"), std::nan("2"), std::bit_cast<double>(0x7ff8000000000000)));
  EXPECT_TRUE(gives<Float16>(min, {0x8000}, {0}, {0x8000}));
  EXPECT_TRUE(gives<BFloat16>(max, {0xff81}, {0x3f80}, {0x7fc0}));
  EXPECT_TRUE(gives<Float128>(min, 0.0, -0.0, -0.0, {Scalar::float128}));
}

TEST(Semantics, LogicalOpsGiveZeroOrOneAndBitwiseOpsKeepBits) {
  EXPECT_TRUE(gives(logical_and, 256, -2, 1));
  EXPECT_TRUE(gives(logical_and, 256, 0, 0));
  EXPECT_TRUE(gives(logical_or, 0, 8, 1));
  EXPECT_TRUE(gives(logical_xor, 3, 4, 0));
  EXPECT_TRUE(gives(logical_xor, true, false, true));
  EXPECT_TRUE(gives(bit_and, 12, 10, 8));
  EXPECT_TRUE(gives(bit_or, 12, 10, 14));
  EXPECT_TRUE(gives(bit_xor, 12, 10, 6));
}

TEST(Semantics, SixteenBitFloatsRoundToNearestEven) {
  EXPECT_TRUE(gives<Float16>(sum, {0x6800}, {0x3c00}, {0x6800}));   // 2048 + 1
  EXPECT_TRUE(gives<Float16>(sum, {0x6801}, {0x3c00}, {0x6802}));   // 2050 + 1
  EXPECT_TRUE(gives<Float16>(sum, {0x7bff}, {0x4c00}, {0x7c00}));   // 65504 + 16
  EXPECT_TRUE(gives<Float16>(prod, {0x0003}, {0x3800}, {0x0002}));  // A subnormal, halved.
  EXPECT_TRUE(gives<BFloat16>(sum, {0x4381}, {0x3f80}, {0x4382}));  // 258 + 1
}

TEST(Semantics, ComplexNumbersFollowTheTextbook) {
  EXPECT_TRUE(gives<std::complex<float>>(prod, {1, 2}, {3, 4}, {-5, 10}));
  EXPECT_TRUE(gives<std::complex<double>>(sum, {1, 2}, {3, 4}, {4, 6}));
  EXPECT_TRUE(gives<Complex<Float128>>(prod, {1, 2}, {3, 4}, {-5, 10}, {Scalar::complex256}));
}

TEST(Semantics, UnusedBytesOfALongDoubleAreZero) {
  using Raw = std::array<std::byte, sizeof(long double)>;
  const auto raw = [](long double value, int filler) {
    Raw bytes;
    std::memset(bytes.data(), filler, bytes.size());
    std::memcpy(bytes.data(), &value, __LDBL_MANT_DIG__ == 64 ? 10 : sizeof value);
    return bytes;
  };
  EXPECT_TRUE(gives(sum, raw(1, 0x55), raw(2, 0x77), raw(3, 0), {Scalar::long_double}));
  EXPECT_TRUE(gives(max, raw(1, 0x55), raw(2, 0x77), raw(2, 0), {Scalar::long_double}));
}

TEST(Semantics, TheLowerIndexWinsATieAndANanBeatsAnyNumber) {
  using DoubleInt = Loc<double, int>;
  EXPECT_TRUE(gives<DoubleInt>(minloc, {1, 9}, {2, 3}, {1, 9}));
  EXPECT_TRUE(gives<DoubleInt>(maxloc, {1, 3}, {2, 9}, {2, 9}));
  for (const BuiltinOp op : {minloc, maxloc}) {
    EXPECT_TRUE(gives<DoubleInt>(op, {0.0, 4}, {-0.0, 5}, {0.0, 4}));
    EXPECT_TRUE(gives<DoubleInt>(op, {NAN, 9}, {1, 3}, {NAN, 9}));
    EXPECT_TRUE(gives<DoubleInt>(op, {NAN, 9}, {-NAN, 3}, {-NAN, 3}));
    EXPECT_TRUE((gives<Loc<short, int>>(op, {7, -1}, {7, 1}, {7, -1})));
    EXPECT_TRUE((gives<Loc<float, float>>(op, {7, -2}, {7, -1}, {7, -2})));
  }
}

TEST(Semantics, ReplaceGivesTheLeftOperandAndNoOpTheRight) {
  const Loc<short, int> left{1, 2};
  const Loc<short, int> right{3, 4};
  EXPECT_TRUE(gives_bytes(replace, element_of<Loc<short, int>>, &left, &right, &left));
  EXPECT_TRUE(gives_bytes(no_op, element_of<Loc<short, int>>, &left, &right, &right));
}

TEST(Semantics, KernelsExistForExactlyTheSupportedOps) {
  for (const Element element : all_elements()) {
    for (std::uint8_t op = 0; op < builtin_op_count; ++op) {
      EXPECT_EQ(active_kernels().array(BuiltinOp{op}, element) != nullptr,
                supports(BuiltinOp{op}, element));
    }
  }
  EXPECT_TRUE(fails_with(ErrorCode::invalid_op, "bit_or does not support type float32",
                         [] { array_kernel(bit_or, element_of<float>); }));
}

}  // namespace
}  // namespace allfold::testing
