#include <cstring>

#include "kernels/combine.hpp"
#include "kernels/pack.hpp"
#include "operands.hpp"
#include "support/expect_error.hpp"
#include "support/guarded_memory.hpp"

namespace allfold::testing {
namespace {

using namespace kernels;
using enum Scalar;
using ByteVector = std::vector<std::byte>;

constexpr std::array number_elements{Element{int8}, Element{int16}, Element{float32},
                                     Element{float64}};
constexpr std::array pairs{Element{int16, int32}, Element{float64, int32}, Element{int32, int32}};

/// Random items that end at a guard page.
struct Items {
  Items(Random& random, const Layout& layout, Count count)
      : memory{layout.footprint(count).size().value()},
        buffer{layout.base_within(memory.bytes().data(), count), count, &layout} {
    fill_operands(random, {Scalar::byte}, memory.bytes());
  }
  [[nodiscard]] std::byte* at(std::int64_t offset) const {
    return displace(buffer.base, Offset{offset});
  }
  [[nodiscard]] ByteVector bytes() const { return {memory.bytes().begin(), memory.bytes().end()}; }
  void assign(const ByteVector& bytes) const { std::ranges::copy(bytes, memory.bytes().begin()); }

  GuardedMemory memory;
  Buffer buffer;
};

struct Case {
  Random& random;
  BuiltinOp op;
  const ModelledLayout& model;
  const Items& in;
  const Items& out;

  /// What the reference makes of `out`, given elements `first` up to `last` one at a time.
  [[nodiscard]] ByteVector expected(BuiltinOp applied, std::size_t first, std::size_t last) const {
    const ByteVector before = out.bytes();
    const auto entries = type_map();
    for (const auto& [offset, element] : std::span{entries}.subspan(first, last - first)) {
      kernels_for("reference")
          .array(applied, element)(in.at(offset), out.at(offset), out.at(offset), 1);
    }
    ByteVector after = out.bytes();
    out.assign(before);
    return after;
  }
  [[nodiscard]] std::vector<TypeMapEntry> type_map() const {
    return model.type_map(in.buffer.count.value());
  }
};

void for_random_cases(bool is_uniform, FunctionRef<void(const Case&)> check) {
  Random random{1};
  for (int round = 0; round < 300 && !::testing::Test::HasFailure(); ++round) {
    SCOPED_TRACE(round);
    std::span<const Element> elements = number_elements;
    if (round % 2 == 1) elements = pairs;
    if (is_uniform) elements = elements.subspan(random() % elements.size(), 1);
    const ModelledLayout model = random_layout(random, elements);
    const Count count{draw<std::size_t>(random, 1, model.entries.size() < 4 ? 400 : 4)};
    check({random, round % 2 == 1 ? minloc : max, model, Items{random, model.layout, count},
           Items{random, model.layout, count}});
  }
}

TEST(Layouts, CombineAndCopyTouchExactlyTheTypeMap) {
  for_random_cases(false, [](const Case& test) {
    for (const BuiltinOp op : {no_op, test.op, replace}) {
      const ByteVector expected = test.expected(op, 0, test.type_map().size());
      combine(op, test.model.layout, test.in.buffer.base, test.out.buffer.base,
              test.in.buffer.count);
      EXPECT_TRUE(test.out.bytes() == expected) << name_of(op);
    }
  });
}

TEST(Layouts, PackAndUnpackStartAndStopAtAnyByte) {
  for_random_cases(false, [](const Case& test) {
    const auto offsets = test.model.byte_offsets(test.in.buffer.count.value());
    const auto begin = draw<std::size_t>(test.random, 0, offsets.size());
    ByteVector packed(draw<std::size_t>(test.random, 0, offsets.size() - begin));
    pack(test.in.buffer, Bytes{begin}, packed);
    ByteVector expected = test.out.bytes();
    for (std::size_t at = 0; at < packed.size(); ++at) {
      ASSERT_EQ(packed[at], *test.in.at(offsets[begin + at]));
      expected[test.out.at(offsets[begin + at]) - test.out.memory.bytes().data()] = packed[at];
    }
    unpack(packed, test.out.buffer, Bytes{begin});
    EXPECT_TRUE(test.out.bytes() == expected);
  });
}

TEST(Layouts, GatherMakesAPlainArrayAndScatterPutsItBack) {
  for_random_cases(true, [](const Case& test) {
    const auto entries = test.type_map();
    const Element element = entries[0].element;
    const std::size_t extent = extent_of(element).value();
    const auto first = draw<std::size_t>(test.random, 0, entries.size());
    const auto last = draw<std::size_t>(test.random, first, entries.size());
    ByteVector array((last - first) * extent);
    gather(test.in.buffer, Count{first}, array);
    for (std::size_t at = 0; at < array.size(); ++at) {
      if (!is_member_byte(element, at)) continue;
      ASSERT_EQ(array[at], test.in.at(entries[first + at / extent].offset)[at % extent]);
    }
    const ByteVector expected = test.expected(replace, first, last);
    scatter(array, test.out.buffer, Count{first});
    EXPECT_TRUE(test.out.bytes() == expected);
  });
}

TEST(UserOps, SeeEachItemOnceInSlicesSteppedByANegativeExtent) {
  const Layout backwards = Layout::of({int32}).resized(Offset{}, Offset{-8});
  std::vector<std::size_t> slices;
  const auto subtract = [&](const void* in, void* inout, std::size_t count) {
    slices.push_back(count);
    for (std::ptrdiff_t item = 0; std::cmp_less(item, count); ++item) {
      int& right = static_cast<int*>(inout)[-2 * item];
      right = static_cast<const int*>(in)[-2 * item] - right;
    }
  };
  const UserOp op{.apply = subtract, .max_count = 2};
  const std::array left{10, 0, 20, 0, 30, 0, 40, 0, 50};
  const std::array right{1, 0, 2, 0, 3, 0, 4, 0, 5};
  std::array out{7, 7, 7, 7, 7, 7, 7, 7, 7};
  combine(op, backwards, &left.back(), &right.back(), &out.back(), Count{5});
  EXPECT_EQ(out, (std::array{9, 7, 18, 7, 27, 7, 36, 7, 45}));
  EXPECT_EQ(slices, (std::vector<std::size_t>{2, 2, 1}));
}

TEST(BadInput, IsRefusedWithNothingWritten) {
  const Layout layout = Layout::of({float32});
  const std::array in{1.0F, 2.0F};
  std::array out{3.0F, 4.0F};
  const auto bytes = std::as_bytes(std::span{in});
  const Buffer buffer{out.data(), Count{2}, &layout};
  const UserOp user = make_op<float>(std::minus{});
  using enum ErrorCode;
  EXPECT_TRUE(fails_with(invalid_op, "bit_or",
                         [&] { combine(bit_or, layout, in.data(), out.data(), Count{2}); }));
  EXPECT_TRUE(fails_with(overflow, "overflows", [&] {
    combine(sum, layout, in.data(), out.data(), Count{SIZE_MAX / 2});
  }));
  EXPECT_TRUE(fails_with(invalid_buffer, "left operand", [&] {
    combine(user, layout, out.data(), in.data(), out.data(), Count{2});
  }));
  EXPECT_TRUE(fails_with(invalid_count, "outside", [&] { unpack(bytes, buffer, Bytes{1}); }));
  EXPECT_TRUE(fails_with(invalid_count, "outside", [&] { scatter(bytes, buffer, Count{1}); }));
  EXPECT_TRUE(
      fails_with(invalid_count, "whole", [&] { scatter(bytes.first(5), buffer, Count{}); }));
  EXPECT_EQ(out, (std::array{3.0F, 4.0F}));
}

}  // namespace
}  // namespace allfold::testing
