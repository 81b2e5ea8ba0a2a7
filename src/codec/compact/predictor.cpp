#include "codec/compact/predictor.hpp"

#include <cmath>

namespace allfold::codec {
namespace {

constexpr std::size_t taps = Predictor::taps;
/// A weight is a whole number of these parts, and less than 32.
constexpr float weight_parts = 256;
constexpr float most_parts = 8191;

/// Normal equations, each followed by its right-hand side.
using Equations = std::array<std::array<double, taps + 1>, taps>;

/// Without rows, all lags are 0 and so are the weights.
Predictor without_weights(Lags lags) {
  const auto [row, plane] = lags;
  if (row == 0) return {};
  if (plane == 0)
    return {{row, row - 1, row + 1, 2 * row, row - 2, row + 2, 2 * row - 1, 2 * row + 1, 3 * row}};
  return {{row, row - 1, row + 1, 2 * row, plane, plane - 1, plane + 1, plane - row, plane + row}};
}

std::array<double, taps> solve(Equations equations) {
  for (std::size_t pivot = 0; pivot < taps; ++pivot)
    equations[pivot][pivot] = equations[pivot][pivot] * 1.001 + 0.1;
  for (std::size_t pivot = 0; pivot < taps; ++pivot) {
    for (std::size_t other = 0; other < taps; ++other) {
      const double factor = other == pivot ? 0 : equations[other][pivot] / equations[pivot][pivot];
      for (std::size_t at = pivot; at <= taps; ++at)
        equations[other][at] -= factor * equations[pivot][at];
    }
  }
  std::array<double, taps> solution{};
  for (std::size_t at = 0; at < taps; ++at) solution[at] = equations[at][taps] / equations[at][at];
  return solution;
}

}  // namespace

Predictor fit_predictor(Lags lags, std::size_t count, TopAt top_at) {
  Predictor predictor = without_weights(lags);
  if (lags.row == 0) return predictor;
  const auto difference_at = [&](std::size_t index, std::size_t lag) {
    const auto own = index > lag ? top_at(index - lag) : std::nullopt;
    const auto before = own ? top_at(index - lag - 1) : std::nullopt;
    return own && before ? static_cast<double>(*own) - *before : 0;
  };
  Equations equations{};
  const std::size_t samples = std::clamp<std::size_t>(count / 512, 128, 768);
  for (std::uint64_t sample = 0; sample < samples; ++sample) {
    const std::size_t index =
        (sample * count + (sample * 0x9e3779b97f4a7c15 >> 32) % count) / samples;
    if (!top_at(index)) continue;
    std::array<double, taps + 1> terms{};
    double activity = 4;
    for (std::size_t tap = 0; tap <= taps; ++tap) {
      terms[tap] = difference_at(index, tap < taps ? predictor.lags[tap] : 0);
      activity += std::abs(terms[tap]) * (tap < taps ? 1 : 4);
    }
    // A residual costs its logarithm, so rough places must not outweigh the smooth ones.
    const double weight = 4 / (activity * std::sqrt(activity));
    for (std::size_t row = 0; row < taps; ++row) {
      for (std::size_t at = 0; at <= taps; ++at)
        equations[row][at] += weight * terms[row] * terms[at];
    }
  }
  std::ranges::transform(solve(equations), predictor.weights.begin(), [](double weight) {
    return std::round(
               std::clamp(static_cast<float>(weight) * weight_parts, -most_parts, most_parts)) /
           weight_parts;
  });
  return predictor;
}

void write_weights(const Predictor& predictor, ByteWriter& writer) {
  if (predictor.lags[0] == 0) return;
  for (const float weight : predictor.weights) {
    const auto parts = static_cast<std::int32_t>(weight * weight_parts);
    writer.number(static_cast<std::uint32_t>(parts << 1 ^ parts >> 31));
  }
}

Predictor read_predictor(Lags lags, ByteReader& reader) {
  Predictor predictor = without_weights(lags);
  if (lags.row == 0) return predictor;
  for (float& weight : predictor.weights) {
    const auto code = static_cast<std::uint16_t>(reader.number());
    weight = static_cast<float>(code >> 1 ^ -(code & 1)) / weight_parts;
  }
  return predictor;
}

History::History(const Predictor& predictor)
    : reach_{std::ranges::max(predictor.lags)},
      used_{reach_},
      differences_(2 * reach_ + 4 * chunk_length) {}

float* History::next() {
  if (used_ + chunk_length > differences_.size()) {
    std::copy_n(&differences_[used_ - reach_ - 1] + 1, reach_, differences_.begin());
    used_ = reach_;
  }
  return &differences_[std::exchange(used_, used_ + chunk_length)];
}

}  // namespace allfold::codec
