#include <gtest/gtest.h>

#include <algorithm>

#include "allfold/graph.hpp"
#include "memory/allocation.hpp"

namespace allfold::graph {
namespace {

// The one slow test: the input and the output each have 2^31 + 2^13 elements, which is 4 GiB.
TEST(LargeGraph, MatricesPastTwoToThe31Elements) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "the plain build runs this";
#endif
  constexpr std::size_t width = 128;
  constexpr std::int64_t nodes = (1 << 24) + 64;
  const memory::Allocation input_memory{Bytes{nodes * width * 2}};
  const memory::Allocation out_memory{Bytes{nodes * width * 2}};
  memory::prefer_huge_pages(input_memory.bytes());
  memory::prefer_huge_pages(out_memory.bytes());
  const std::span input{reinterpret_cast<BFloat16*>(input_memory.data()), nodes * width};
  const std::span out{reinterpret_cast<BFloat16*>(out_memory.data()), nodes * width};
  std::ranges::fill(input.last(width), BFloat16::from_float(3));
  std::ranges::fill(input.first(width), BFloat16::from_float(5));
  const std::vector relation(width, BFloat16::from_float(2));

  const std::vector<std::int64_t> rows{nodes - 1, 1}, columns{0, nodes - 1}, types{0, 0};
  const Plan plan{
      {indices(std::span{rows}), indices(std::span{columns}), indices(std::span{types})},
      {nodes, nodes, 1}};
  rspmm(plan,
        {.relation = matrix(std::span{relation}, 1, width), .input = matrix(input, nodes, width)},
        Sum::add, matrix(out, nodes, width), {.threads = 2});
  EXPECT_EQ(static_cast<float>(out.back()), 10);
  EXPECT_EQ(static_cast<float>(out[2 * width - 1]), 6);
  EXPECT_EQ(static_cast<float>(out[64 * width - 1]), 0);  // Where a 31-bit index would end up.
}

}  // namespace
}  // namespace allfold::graph
