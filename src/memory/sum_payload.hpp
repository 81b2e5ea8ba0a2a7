#pragma once

#include <optional>

#include "kernels/kernel_set.hpp"
#include "memory/payload.hpp"

namespace allfold::memory {

constexpr Scalar real_part_of(Scalar scalar) {
  if (scalar == Scalar::complex64) return Scalar::float32;
  return scalar == Scalar::complex128 ? Scalar::float64 : scalar;
}

/// For reductions of floats that must round only once, or give the same bits in any order. A unit
/// is one element, in a form that may be wider than the element.
class SumPayload final : public Payload {
 public:
  /// How one real number travels. Without conversions, it travels as it is.
  struct Form {
    std::size_t size;
    kernels::ArrayKernel combine;
    kernels::ConvertKernel encode = nullptr;
    kernels::ConvertKernel decode = nullptr;
    kernels::AddAllKernel combine_all = nullptr;
  };

  /// Whether `reproducible` takes this scalar: a float of up to 64 bits, or a pair of such.
  static bool can_reproduce(Scalar scalar);

  /// A sum of `contributions` operands whose bits do not depend on their order or grouping.
  static Form reproducible(Scalar scalar, int contributions);

  /// The bits of `reproducible`, where one rank sees all operands of an element. They then travel
  /// as they are. Nothing for 16-bit floats.
  static std::optional<Form> reproducible_at_once(Scalar scalar);

  /// A sum or product of 16-bit floats that is computed in float32.
  static Form widened(BuiltinOp op, Scalar scalar);

  static Bytes unit_size_of(Scalar scalar, const Form& form);

  SumPayload(Scalar scalar, const Form& form);

  [[nodiscard]] Count units_in(const ConstBuffer& buffer) const override;
  void encode(const ConstBuffer& from, Count first, std::span<std::byte> wire) override;
  void decode(std::span<const std::byte> wire, const Buffer& to, Count first) override;
  void combine(const std::byte* left, const std::byte* right, std::byte* out, Count count) override;
  [[nodiscard]] bool folds_at_once() const override { return form_.combine_all != nullptr; }
  void combine_all(kernels::Operands operands, std::byte* out, Count count) override {
    form_.combine_all(operands, out, count.value() * reals_per_unit_);
  }

 private:
  [[nodiscard]] bool is_wire_form(const ConstBuffer& buffer) const override;

  Form form_;
  Bytes element_size_;
  std::size_t reals_per_unit_;
};

}  // namespace allfold::memory
