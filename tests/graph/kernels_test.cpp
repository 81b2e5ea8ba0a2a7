// The tiled kernels of every SIMD target against the reference, on seeded random calls.

#include <gtest/gtest.h>

#include <cmath>
#include <deque>
#include <random>

#include "core/element.hpp"
#include "core/floats.hpp"
#include "graph/host/passes.hpp"
#include "graph/host/real.hpp"
#include "kernels/target.hpp"
#include "support/guarded_memory.hpp"

namespace allfold::graph {
namespace {

using Results = std::vector<std::vector<double>>;

class RandomCall {
 public:
  /// With whole numbers, and no mean, every sum is exact in any order.
  RandomCall(unsigned seed, std::size_t edges, std::size_t width, bool is_whole)
      : random_{seed}, is_whole_{is_whole} {
    const std::size_t least = edges == 0 ? 0 : 1;
    const std::size_t nodes = seed % 3 == 0 ? edges / 8 + 1 : edges / 2 + 9;
    const Shape shape{least + below(nodes), least + below(nodes), least + below(7)};
    std::vector<std::int32_t> rows(edges), types(edges);
    std::vector<std::int64_t> columns(edges);
    for (std::size_t edge = 0; edge < edges; ++edge) {
      rows[edge] = narrow<std::int32_t>(below(1 + below(shape.rows)));
      columns[edge] = narrow<std::int64_t>(below(1 + below(shape.columns)));
      types[edge] = narrow<std::int32_t>(below(shape.relations));
    }
    edges_.emplace(
        Edges{indices(std::span{rows}), indices(std::span{columns}), indices(std::span{types})},
        shape, 2, seed % 11 == 0);

    task_.aggregate = static_cast<Aggregate>(seed % 5);
    task_.mul = static_cast<Mul>(seed / 5 % 3);
    task_.type = static_cast<Scalar>(static_cast<unsigned>(Scalar::float16) + seed / 15 % 4);
    task_.width = task_.mul == Mul::rotate ? width / 2 * 2 : width;
    task_.conventions = {below(2) == 0, false, below(2) == 0};
    if (task_.mul == Mul::rotate) {
      task_.rotation_width = std::max<std::size_t>(2, 2 * (1 + below(task_.width / 2 + 1)));
      while (task_.width % task_.rotation_width != 0) task_.rotation_width -= 2;
    }
    task_.heads = edges != 0 && width < 100 && below(3) == 0 ? 3 : 1;
    task_.width *= task_.heads;
    task_.weight = task_.heads == 1 && below(4) == 0 ? nullptr : filled(edges * task_.heads);
    const bool has_relations = task_.mul != Mul::mul || below(2) == 0;
    task_.relation = has_relations ? filled(shape.relations * task_.width) : nullptr;
    task_.input = filled(shape.columns * task_.width);
    for (std::size_t slot = 0; slot < (task_.aggregate == Aggregate::pna ? slots : 1); ++slot) {
      task_.out[slot] = result(shape.rows * task_.width);
      task_.out_gradient[slot] = filled(shape.rows * task_.width);
    }
    task_.weight_gradient = below(2) == 0 ? nullptr : result(edges * task_.heads);
    task_.relation_gradient =
        !has_relations || below(4) == 0 ? nullptr : result(shape.relations * task_.width);
    task_.input_gradient = below(4) == 0 ? nullptr : result(shape.columns * task_.width);
    if (task_.aggregate == Aggregate::pna && is_whole) shares_ = result(shape.rows * task_.width);
  }

  [[nodiscard]] const Task& task() const { return task_; }

  /// Makes every message infinite, and leaves the squares unused.
  void make_infinite(float infinity) {
    const Shape& shape = edges_->shape();
    task_.weight = nullptr;
    task_.heads = 1;
    shares_ = nullptr;
    results_.resize(task_.aggregate == Aggregate::pna ? slots : 1);
    task_.weight_gradient = task_.relation_gradient = nullptr;
    task_.input_gradient = result(shape.columns * task_.width);
    overwrite(task_.input, shape.columns, infinity);
    overwrite(task_.relation, shape.relations, 2);
    overwrite(task_.out_gradient[squares_slot], shape.rows, 0);
  }

  /// The outputs and the gradients. Whatever is left unwritten reads as NaN.
  Results run(std::string_view target_name, int threads) {
    for (const auto result : results_) std::ranges::fill(result, std::byte{0xff});
    Task back = task_;
    if (back.aggregate != Aggregate::min && back.aggregate != Aggregate::max) {
      back.out[sum_slot] = back.out[squares_slot] = nullptr;
    }
    Task sharing = task_;
    sharing.aggregate = Aggregate::shares;
    sharing.out[sum_slot] = shares_;
    if (const auto target = kernels::simd_target_named(target_name)) {
      tiled_forward(*edges_, task_, *target, threads);
      if (shares_ != nullptr) tiled_forward(*edges_, sharing, *target, threads);
      tiled_backward(*edges_, back, *target, threads);
    } else {
      reference_forward(*edges_, task_);
      if (shares_ != nullptr) reference_forward(*edges_, sharing);
      reference_backward(*edges_, back);
    }
    Results values;
    with_float(task_.type, [&]<class T>(T /*zero*/) {
      for (const auto result : results_) {
        auto& numbers = values.emplace_back();
        for (const T value :
             std::span{reinterpret_cast<T*>(result.data()), result.size() / sizeof(T)}) {
          numbers.push_back(static_cast<RealOf<T>>(value));
        }
      }
    });
    return values;
  }

 private:
  std::size_t below(std::size_t limit) { return random_() % limit; }

  void overwrite(const std::byte* matrix, std::size_t rows, float value) const {
    if (matrix == nullptr) return;
    with_float(task_.type, [&]<class T>(T /*zero*/) {
      std::fill_n(reinterpret_cast<T*>(const_cast<std::byte*>(matrix)), rows * task_.width,
                  round_to<T>(value));
    });
  }

  std::span<std::byte> allocate(std::size_t count) {
    const auto flush = static_cast<testing::GuardedMemory::Flush>(below(2));
    return memory_.emplace_back(count * size_of(Element{task_.type}).value(), flush).bytes();
  }

  std::byte* result(std::size_t count) {
    return count == 0 ? nullptr : results_.emplace_back(allocate(count)).data();
  }

  const std::byte* filled(std::size_t count) {
    if (count == 0) return nullptr;
    std::byte* data = allocate(count).data();
    with_float(task_.type, [&]<class T>(T /*zero*/) {
      for (T& value : std::span{reinterpret_cast<T*>(data), count}) {
        value = round_to<T>(is_whole_ ? static_cast<float>(below(5)) - 2
                                      : static_cast<float>(below(1 << 20)) / 500'003 - 1);
      }
    });
    return data;
  }

  std::minstd_rand random_;
  bool is_whole_;
  std::optional<EdgeList> edges_;
  Task task_{};
  std::byte* shares_ = nullptr;
  std::deque<testing::GuardedMemory> memory_;
  std::vector<std::span<std::byte>> results_;
};

/// The largest difference, as a share of the largest value of its matrix, or of 1.
double distance(const Results& left, const Results& right) {
  double worst = 0;
  for (std::size_t matrix = 0; matrix < left.size(); ++matrix) {
    double scale = 1;
    double difference = 0;
    for (std::size_t i = 0; i < left[matrix].size(); ++i) {
      const double a = left[matrix][i];
      const double b = right[matrix][i];
      if (std::isnan(a) || std::isnan(b)) return INFINITY;
      if (a != b) difference = std::max(difference, std::abs(a - b));
      if (std::abs(a) < 6e4) scale = std::max(scale, std::abs(a));
    }
    worst = std::max(worst, difference / scale);
  }
  return worst;
}

void expect_reference(unsigned seed, std::size_t edges, std::size_t width, bool is_whole) {
  RandomCall call{seed, edges, width, is_whole};
  const Task& task = call.task();
  const double rounding = task.type == Scalar::float64   ? 1e-13
                          : task.type == Scalar::float32 ? 1e-5
                                                         : 1e-2;
  const Results expected = call.run("reference", 1);
  for (const std::string_view target : kernels::available_targets()) {
    if (target == "reference") continue;
    EXPECT_LE(distance(expected, call.run(target, 3)),
              is_whole && task.aggregate != Aggregate::mean ? 0 : rounding)
        << target << ", seed " << seed << ", " << edges << " edges, width " << task.width;
  }
}

TEST(GraphKernels, EveryTargetMatchesTheReference) {
  constexpr auto widths =
      std::to_array<std::size_t>({0, 1, 2, 4, 7, 8, 12, 16, 20, 32, 64, 70, 128, 200});
  for (unsigned seed = 0; seed < 60 * widths.size(); ++seed) {
    expect_reference(seed, seed % 23 == 0 ? 0 : seed % 41, widths[seed / 60], seed % 7 < 4);
  }
}

TEST(GraphKernels, EveryTargetKeepsInfiniteExtremesWithTheirGradients) {
  for (unsigned seed = 0; seed < 120; ++seed) {
    RandomCall call{seed, 20, 70, true};
    const Task& task = call.task();
    if (task.mul == Mul::rotate || task.aggregate == Aggregate::mean) continue;
    const float infinity = seed < 60 ? INFINITY : -INFINITY;
    call.make_infinite(infinity);
    const Results expected = call.run("reference", 1);
    for (std::size_t slot = 0; slot + 1 < expected.size(); ++slot) {
      EXPECT_GT(std::ranges::count(expected[slot], slot == squares_slot ? INFINITY : infinity), 0);
    }
    for (const std::string_view target : kernels::available_targets()) {
      EXPECT_EQ(distance(expected, call.run(target, 1)), 0) << target << ", seed " << seed;
    }
  }
}

TEST(GraphKernels, BlocksAndTheirPartialSumsMatchTheReference) {
  for (const unsigned seed : {0, 21, 37, 44, 48}) expect_reference(seed, 9000, 6, true);
}

TEST(GraphKernels, BandsOfTilesMatchTheReference) {
  for (unsigned seed = 30; seed < 60; ++seed) expect_reference(seed, 5, 4200 + seed % 2 * 24, true);
}

TEST(GraphKernels, ThreadCountChangesNoBit) {
  for (const unsigned seed : {30, 31, 32, 33, 34, 40, 45, 19}) {
    RandomCall call{seed, seed % 3 == 0 ? 18000U : 5000U, 128U + seed % 2 * 64, false};
    const Results alone = call.run("auto", 1);
    for (const int threads : {2, 5}) {
      EXPECT_EQ(distance(alone, call.run("auto", threads)), 0) << seed << ", " << threads;
    }
  }
}

TEST(GraphKernels, ASubgraphHasTheOrdersOfItsOwnPlan) {
  std::minstd_rand random{1};
  for (const std::size_t size : {0, 1, 127, 300, 40'000}) {
    std::vector<std::uint8_t> is_kept(size);
    std::array<std::vector<std::int32_t>, 3> all;
    std::array<std::vector<std::int32_t>, 3> kept;
    for (std::uint8_t& keeps : is_kept) {
      keeps = static_cast<std::uint8_t>(size == 300 ? 1 : random() % 3 * 100);
      for (std::size_t array = 0; array < 3; ++array) {
        all[array].push_back(static_cast<std::int32_t>(random() % 50));
        if (keeps != 0) kept[array].push_back(all[array].back());
      }
    }
    const auto edges_of = [](auto& ids) {
      return Edges{indices(std::span{ids[0]}), indices(std::span{ids[1]}),
                   indices(std::span{ids[2]})};
    };
    const EdgeList part{EdgeList{edges_of(all), {60, 50, 50}, 2, size % 2 != 0}, is_kept.data(), 2};
    const EdgeList fresh{edges_of(kept), {60, 50, 50}, 1};
    ASSERT_EQ(part.size(), fresh.size());
    EXPECT_TRUE(part.matches(edges_of(kept), 1));
    for (const auto order : {&EdgeList::by_row, &EdgeList::by_column}) {
      const Order& got = (part.*order)();
      const Order& want = (fresh.*order)();
      EXPECT_EQ(got.blocks, want.blocks);
      EXPECT_TRUE(std::equal(&want.starts[0], &want.starts[want.nodes + 1], &got.starts[0]));
      for (std::size_t edge = 0; edge < fresh.size(); ++edge)
        ASSERT_TRUE(got.links[edge] == want.links[edge] &&
                    got.positions[edge] == want.positions[edge]);
    }
  }
}

}  // namespace
}  // namespace allfold::graph
