#pragma once

// The loops of the compact stream. Each takes up to one chunk, and its arrays have room for a whole
// one.

#include <array>
#include <string_view>

#include "codec/codec.hpp"
#include "codec/quantiser.hpp"

namespace allfold::codec {

/// Residuals share a width in groups of this many.
inline constexpr std::size_t group_size = 32;

/// The leading bits of each width up to 8 have a section, as their statistics differ. Wider groups
/// share one, and the last holds all bits after the leading 8.
inline constexpr std::size_t residual_sections = 10;
template <class Byte>
using SectionCursors = std::array<Byte*, residual_sections>;

/// Into how many bits of a byte the leading bits of such a width go.
constexpr unsigned field_bits(unsigned width) { return width > 4 ? 8 : width == 3 ? 4 : width; }
constexpr std::size_t section_of(unsigned width) { return (width > 8 ? 9 : width) - 1; }

/// Predicts a value's difference from its predecessor, out of the differences that lie so far back.
struct Predictor {
  static constexpr std::size_t taps = 9;

  std::array<std::size_t, taps> lags;
  std::array<float, taps> weights;
};

/// The part of a chunk's values that is predicted, and which of them have none.
struct Tops {
  std::int32_t last = 0;  ///< Of the chunks before.
  bool has_gaps = false;
  alignas(64) std::array<std::int32_t, chunk_length> of{};
  alignas(64) std::array<std::uint8_t, chunk_length> is_gap{};
};

/// The bytes of values or integers below their tops. Those of each significance form a plane.
template <class Byte>
struct Planes {
  Byte* first;
  std::size_t stride;
  unsigned count;

  [[nodiscard]] Planes from(std::size_t index) const { return {first + index, stride, count}; }
};

/// A decoded value at or beyond a trigger becomes that end's value.
struct Ends {
  double low_trigger;
  double low;
  double high_trigger;
  double high;
};

struct CompactKernels {
  /// Fill values and exceptions are gaps.
  void (*quantise)(const Quantiser&, const std::byte* values, std::size_t count, Tops&,
                   Planes<std::byte>);
  void (*dequantise)(const Quantiser&, const Ends&, const Tops&, Planes<const std::byte>,
                     std::size_t count, std::byte* values);
  /// For the bits of values. If the planes hold them all, there are no tops.
  void (*split)(const std::byte* values, std::size_t count, Tops&, Planes<std::byte>);
  void (*join)(const Tops&, Planes<const std::byte>, std::size_t count, std::byte* values);

  /// These two take whole groups, and put their differences at `history`, behind the earlier ones.
  void (*pack)(const Predictor&, Tops&, std::size_t groups, float* history, std::uint8_t* widths,
               SectionCursors<std::byte>&);
  void (*unpack)(const Predictor&, Tops&, std::size_t groups, float* history,
                 const std::uint8_t* widths, SectionCursors<const std::byte>&);
};

CompactKernels compact_kernels(Scalar scalar, std::string_view target);

/// The bits of a value above its planes, as an integer that grows with the value.
template <class Bits>
constexpr std::int32_t top_of_bits(Bits bits, unsigned planes) {
  const auto magnitude = static_cast<std::int32_t>(static_cast<Bits>(bits << 1) >> 1 >> 8 * planes);
  return bits >> (8 * sizeof bits - 1) != 0 ? ~magnitude : magnitude;
}

}  // namespace allfold::codec
