#include "core/layout.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <array>
#include <set>

#include "core/layout_walk.hpp"
#include "core/overlap.hpp"
#include "support/expect_error.hpp"
#include "support/random_layout.hpp"

namespace allfold::testing {
namespace {

constexpr Element short_int = element_of<Loc<short, int>>;
constexpr Element double_int = element_of<Loc<double, int>>;
constexpr std::array some_elements{element_of<char>, element_of<int>, element_of<double>, short_int,
                                   double_int};

std::vector<std::int64_t> walked_offsets(const Layout& layout, Count count, PayloadRange range) {
  std::vector<std::int64_t> offsets(range.size.value());
  std::size_t seen = 0;
  for_each_strip(layout, count, range, [&](const Strip& strip) {
    const auto block = ModelledLayout{Layout::of(strip.element), {{0, strip.element}}}.byte_offsets(
        strip.block_length);
    for (std::size_t index = 0; index < strip.blocks; ++index) {
      for (std::size_t byte = 0; byte < block.size(); ++byte, ++seen) {
        offsets.at(strip.payload_offset + index * strip.payload_stride + byte) =
            (strip.offset + Offset{strip.stride}.times(index)).value() + block[byte];
      }
    }
  });
  RC_ASSERT(seen == offsets.size());
  return offsets;
}

TEST(Layout, APairsSizeIsNotItsExtent) {
  const Layout inner = Layout::of(short_int);
  EXPECT_EQ(inner.size(), Bytes{6});
  EXPECT_EQ(inner.extent(), Offset{sizeof(Loc<short, int>)});
  EXPECT_FALSE(inner.is_packed(Count{1}));
  EXPECT_TRUE(inner.is_array(Count{5}));
  EXPECT_EQ(Layout::of(double_int).footprint(Count{2}), (Footprint{Offset{0}, Offset{28}}));
}

TEST(Layout, ABillionBlocksAreOneNode) {
  const Layout column = Layout::of(element_of<double>).repeated(Count{1'000'000'000}, Offset{-80});
  EXPECT_TRUE(column.root().is_leaf());
  EXPECT_EQ(column.true_lower_bound(), Offset{-79'999'999'920});
  EXPECT_EQ(walked_offsets(column, Count{1}, {Bytes{7'999'999'998}, Bytes{2}}),
            (std::vector<std::int64_t>{-79'999'999'914, -79'999'999'913}));
}

TEST(Layout, EvenlySpacedMembersBecomeOneNode) {
  std::vector<LayoutMember> members;
  for (std::int64_t at = 8; at < 8000; at += 16) {
    members.push_back({Offset{at}, Layout::of(element_of<int>)});
  }
  EXPECT_TRUE(Layout::structure(members).root().is_leaf());
}

TEST(Layout, OverflowingSizesAreRefused) {
  const Layout doubles = Layout::of(element_of<double>);
  EXPECT_TRUE(fails_with(ErrorCode::overflow, "overflows",
                         [&] { std::ignore = doubles.footprint(Count{std::size_t{1} << 61}); }));
  EXPECT_TRUE(fails_with(ErrorCode::overflow, "overflows",
                         [&] { std::ignore = doubles.repeated(Count{SIZE_MAX}, Offset{0}); }));
}

TEST(Layout, AWalkPastThePayloadIsRefused) {
  EXPECT_TRUE(fails_with(ErrorCode::invalid_count, "bytes 4 to 9", [] {
    walked_offsets(Layout::of(element_of<int>), Count{2}, {Bytes{4}, Bytes{5}});
  }));
}

RC_GTEST_PROP(Layout, BoundsAndFlagsMatchTheTypeMap, (std::uint64_t seed)) {
  Random random{seed};
  for (int trial = 0; trial < 10; ++trial) {
    const ModelledLayout model = random_layout(random, some_elements);
    const Count count{draw<std::size_t>(random, 1, 4)};
    const auto offsets = model.byte_offsets(count.value());
    const auto [low, high] = std::ranges::minmax(offsets);
    RC_ASSERT((count * model.layout.size()).value() == offsets.size());
    RC_ASSERT(model.layout.footprint(count).begin.value() == low);
    RC_ASSERT(model.layout.footprint(count).end.value() == high + 1);
    const bool packed =
        std::ranges::is_sorted(offsets) && std::cmp_equal(high - low + 1, offsets.size());
    RC_ASSERT(model.layout.is_packed(count) == packed);
  }
}

RC_GTEST_PROP(Layout, AWalkMayStartAndEndAtAnyByte, (std::uint64_t seed)) {
  Random random{seed};
  for (int trial = 0; trial < 10; ++trial) {
    const ModelledLayout model = random_layout(random, some_elements);
    const auto count = draw<std::size_t>(random, 1, 5);
    const auto all = model.byte_offsets(count);
    const auto begin = draw<std::size_t>(random, 0, all.size());
    const auto wanted =
        std::span{all}.subspan(begin, draw<std::size_t>(random, 0, all.size() - begin));
    RC_ASSERT(std::ranges::equal(
        walked_offsets(model.layout, Count{count}, {Bytes{begin}, Bytes{wanted.size()}}), wanted));
  }
}

RC_GTEST_PROP(Overlap, IsExact, (std::uint64_t seed)) {
  Random random{seed};
  const char anchor{};
  for (int trial = 0; trial < 20; ++trial) {
    const ModelledLayout a = random_layout(random, some_elements, 2);
    const ModelledLayout b = random_layout(random, some_elements, 2);
    const auto distance = draw<std::int64_t>(random, -60, 60);
    const auto first = a.byte_offsets(2);
    const bool shared = std::ranges::any_of(b.byte_offsets(3), [&](std::int64_t offset) {
      return std::ranges::find(first, offset + distance) != first.end();
    });
    RC_ASSERT(overlap({&anchor, Count{2}, &a.layout},
                      {displace(&anchor, Offset{distance}), Count{3}, &b.layout}) == shared);
  }
}

TEST(Overlap, SubmatricesOfAnyHeightAreJudgedByTheirColumnsAtOnce) {
  const Layout two_columns =
      Layout::of(element_of<int>).repeated(Count{2}).repeated(Count{1'000'000'000}, Offset{20});
  const int anchor{};
  for (std::int64_t distance = -40; distance <= 40; ++distance) {
    const std::int64_t lead = (distance + 40) % 20;
    if (lead < 8 || lead > 12) continue;
    EXPECT_FALSE(overlap({&anchor, Count{1}, &two_columns},
                         {displace(&anchor, Offset{distance}), Count{1}, &two_columns}));
  }
  const Layout short_ones =
      Layout::of(element_of<int>).repeated(Count{2}).repeated(Count{9}, Offset{20});
  for (const std::int64_t distance : {7, 13, -7, -13, 20}) {
    EXPECT_TRUE(overlap({&anchor, Count{1}, &short_ones},
                        {displace(&anchor, Offset{distance}), Count{1}, &short_ones}));
  }
}

TEST(Overlap, LongColumnsOfOneMatrixMeetOnlyWhereTheyShareACell) {
  const Layout column = Layout::of(element_of<int>).resized(Offset{0}, Offset{8});
  const int anchor{};
  const Count rows{200'000};
  EXPECT_FALSE(overlap({&anchor, rows, &column}, {displace(&anchor, Offset{4}), rows, &column}));
  EXPECT_TRUE(
      overlap({&anchor, rows, &column}, {column.item(&anchor, rows - Count{1}), rows, &column}));
}

}  // namespace
}  // namespace allfold::testing
