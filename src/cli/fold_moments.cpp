#include "cli/fold_moments.hpp"

#include <algorithm>
#include <bit>
#include <limits>

namespace allfold::cli {
namespace {

/// Without a branch, which would keep the loops from being vectorised.
template <class T>
T unless_missing(T cell, std::uint8_t is_missing) {
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  return std::bit_cast<T>(std::bit_cast<Bits>(cell) & (Bits{is_missing} - 1));
}

template <class T>
void add_layer(const T* __restrict cells, const std::uint8_t* __restrict missing, std::size_t count,
               double* __restrict sums, std::uint32_t* __restrict present) {
  for (std::size_t at = 0; at < count; ++at) {
    sums[at] += unless_missing(cells[at], missing[at]);
    present[at] += 1U - missing[at];
  }
}

template <class T>
void add_layer(const T* __restrict cells, const std::uint8_t* __restrict missing, std::size_t count,
               double* __restrict means, double* __restrict squares,
               std::uint32_t* __restrict present) {
  for (std::size_t at = 0; at < count; ++at) {
    const double cell = unless_missing(cells[at], missing[at]);
    const double distance = unless_missing(cell - means[at], missing[at]);
    present[at] += 1U - missing[at];
    means[at] += distance / std::max(present[at], 1U);
    squares[at] += distance * (cell - means[at]);
  }
}

void add_layers(const io::Cells& cells, const io::Mask& missing, std::size_t count,
                auto*... totals) {
  for (std::size_t at = 0; at < cells.count().value(); at += count) {
    if (cells.type() == Scalar::float32) {
      add_layer(&cells.as<float>()[at], &missing[at], count, totals...);
    } else {
      add_layer(&cells.as<double>()[at], &missing[at], count, totals...);
    }
  }
}

}  // namespace

void add_to_sums(const io::Cells& cells, const io::Mask& missing, std::span<double> sums,
                 std::span<std::uint32_t> present) {
  add_layers(cells, missing, sums.size(), sums.data(), present.data());
}

void add_to_spreads(const io::Cells& cells, const io::Mask& missing, std::span<double> means,
                    std::span<double> squares, std::span<std::uint32_t> present) {
  add_layers(cells, missing, means.size(), means.data(), squares.data(), present.data());
}

void merge_spreads(World& world, std::span<const double> means, std::span<double> squares,
                   std::span<std::uint32_t> present) {
  const std::vector<std::uint32_t> own(present.begin(), present.end());
  world.allreduce(present, sum);
  // Taken from the largest mean, equal means merge exactly, and so a constant has no spread.
  std::vector<double> origin(means.size());
  for (std::size_t at = 0; at < means.size(); ++at)
    origin[at] = own[at] == 0 ? std::numeric_limits<double>::lowest() : means[at];
  world.allreduce(std::span{origin}, max);
  std::vector<double> shift(means.size());
  for (std::size_t at = 0; at < means.size(); ++at) {
    if (own[at] != 0) shift[at] = (means[at] - origin[at]) * own[at] / present[at];
  }
  world.allreduce(std::span{shift}, sum);
  for (std::size_t at = 0; at < means.size(); ++at) {
    const double distance = means[at] - origin[at] - shift[at];
    if (own[at] != 0) squares[at] += distance * distance * own[at];
  }
  world.allreduce(squares, sum);
}

}  // namespace allfold::cli
