#include <limits>

#include "codec/chunk_kernels.hpp"
#include "codec/grid.hpp"

namespace allfold::codec {
namespace {

/// Turns a float's bits into an integer that sorts as the float does, and back.
template <class Signed>
Signed flip_if_negative(Signed bits) {
  return static_cast<Signed>(bits ^ (bits < 0 ? std::numeric_limits<Signed>::max() : 0));
}

/// In integers, which the compiler may compare several at a time.
template <class T>
Range range_of(const Quantiser& quantiser, const std::byte* values, std::size_t count) {
  using Format = kernels::FloatFormat<T>;
  using Signed = std::make_signed_t<typename Format::Bits>;
  constexpr Signed top = std::numeric_limits<Signed>::max();
  constexpr Signed infinity = Format::infinity;
  const Signed fill = quantiser.has_fill ? static_cast<Signed>(quantiser.fill_bits) : infinity;
  Signed lowest = top;
  Signed highest = ~top;
  for (std::size_t at = 0; at < count; ++at) {
    const auto bits = read_at<Signed>(values, at);
    const auto skip = static_cast<Signed>(-(((bits & top) >= infinity) | (bits == fill)));
    const auto kept = static_cast<Signed>(flip_if_negative(bits) & ~skip);
    lowest = std::min(lowest, static_cast<Signed>(kept | (top & skip)));
    highest = std::max(highest, static_cast<Signed>(kept | (~top & skip)));
  }
  if (lowest > highest) return {0, 0};
  return {to_real(from_bits<T>(flip_if_negative(lowest))),
          to_real(from_bits<T>(flip_if_negative(highest)))};
}

}  // namespace

Range finite_range(Scalar scalar, std::span<const std::byte> values, std::optional<double> fill) {
  const Quantiser quantiser = quantiser_of({scalar, 0, fill});
  const std::size_t count = count_values(scalar, values).value();
  return with_float(scalar,
                    [&]<class T>(T) { return range_of<T>(quantiser, values.data(), count); });
}

}  // namespace allfold::codec
