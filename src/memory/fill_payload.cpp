#include "memory/fill_payload.hpp"

#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "kernels/beside.hpp"
#include "kernels/combine.hpp"
#include "kernels/pack.hpp"

namespace allfold::memory {
namespace {

/// The fill travels as one particular NaN, so that a partial sum which happens to equal it is not
/// taken for it. A whole sum that equals it is moved off it, as in the codec.
template <class Float, class Bits>
class FillPayload final : public Payload {
 public:
  FillPayload(BuiltinOp op, Element element, Float fill)
      : Payload{Bytes{sizeof(Bits)}, true},
        kernel_{kernels::array_kernel(op, element)},
        fill_{std::bit_cast<Bits>(fill)},
        beside_fill_{std::bit_cast<Bits>(std::isfinite(fill) ? kernels::beside(fill) : fill)} {}

  [[nodiscard]] Count units_in(const ConstBuffer& buffer) const override {
    return buffer.size() / unit_size();
  }

  void encode(const ConstBuffer& from, Count first, std::span<std::byte> wire) override {
    kernels::gather(from, first, wire);
    for (std::size_t index = 0; index < wire.size() / sizeof(Bits); ++index) {
      const Bits value = load(wire.data(), index);
      store(wire.data(), index, value == fill_ ? marker : value == marker ? plain_nan : value);
    }
  }

  void decode(std::span<const std::byte> wire, const Buffer& to, Count first) override {
    Batch batch;
    for (std::size_t at = 0; at < wire.size(); at += batch.size()) {
      const std::size_t size = std::min(batch.size(), wire.size() - at);
      for (std::size_t index = 0; index < size / sizeof(Bits); ++index) {
        const Bits value = load(&wire[at], index);
        store(batch.data(), index, value == marker ? fill_ : value == fill_ ? beside_fill_ : value);
      }
      kernels::scatter({batch.data(), size}, to, first + Count{at / sizeof(Bits)});
    }
  }

  void combine(const std::byte* left, const std::byte* right, std::byte* out,
               Count count) override {
    Batch batch;
    constexpr std::size_t step = sizeof batch / sizeof(Bits);
    for (std::size_t first = 0; first < count.value(); first += step) {
      const std::size_t length = std::min(step, count.value() - first);
      kernel_(left + first * sizeof(Bits), right + first * sizeof(Bits), batch.data(), length);
      for (std::size_t index = 0; index < length; ++index) {
        const bool is_left_fill = load(left, first + index) == marker;
        const bool is_right_fill = load(right, first + index) == marker;
        const Bits result = load(batch.data(), index);
        store(out, first + index, is_left_fill || is_right_fill ? marker : result);
      }
    }
  }

 private:
  using Batch = std::array<std::byte, 4096>;

  static constexpr Bits plain_nan = std::bit_cast<Bits>(std::numeric_limits<Float>::quiet_NaN());
  static constexpr Bits marker = plain_nan | 0xf111;

  static Bits load(const std::byte* array, std::size_t index) {
    Bits value = 0;
    std::memcpy(&value, array + index * sizeof value, sizeof value);
    return value;
  }
  static void store(std::byte* array, std::size_t index, Bits value) {
    std::memcpy(array + index * sizeof value, &value, sizeof value);
  }

  [[nodiscard]] bool is_wire_form(const ConstBuffer& /*buffer*/) const override { return false; }

  kernels::ArrayKernel kernel_;
  Bits fill_;
  Bits beside_fill_;
};

}  // namespace

bool is_within_range(double fill, Scalar scalar) {
  return scalar == Scalar::float64 || std::isinf(static_cast<float>(fill)) == std::isinf(fill);
}

bool takes_fill(Op op, Element element, double fill) {
  return (op.is(sum) || op.is(min) || op.is(max)) &&
         (element == Element{Scalar::float64} || element == Element{Scalar::float32}) &&
         is_within_range(fill, element.value);
}

std::unique_ptr<Payload> make_fill_payload(Op op, Element element, double fill) {
  if (element == Element{Scalar::float64}) {
    return std::make_unique<FillPayload<double, std::uint64_t>>(op.builtin(), element, fill);
  }
  return std::make_unique<FillPayload<float, std::uint32_t>>(op.builtin(), element,
                                                             static_cast<float>(fill));
}

}  // namespace allfold::memory
