#pragma once

#include <optional>

#include "memory/payload.hpp"

namespace allfold::memory {

/// Another payload's sum, divided by the number of operands as it is stored.
class AveragePayload final : public Payload {
 public:
  /// Whether the element is a real or complex float of up to 64 bits.
  static bool takes(Element element);

  /// A 16-bit float must travel as float32, so that it is rounded once. A sum that is `fill` stays.
  AveragePayload(Payload& sum, Element element, int operands, std::optional<double> fill);

  [[nodiscard]] Count units_in(const ConstBuffer& buffer) const override {
    return sum_.units_in(buffer);
  }
  void encode(const ConstBuffer& from, Count first, std::span<std::byte> wire) override {
    sum_.encode(from, first, wire);
  }
  void decode(std::span<const std::byte> wire, const Buffer& to, Count first) override;
  void combine(const std::byte* left, const std::byte* right, std::byte* out,
               Count count) override {
    sum_.combine(left, right, out, count);
  }
  [[nodiscard]] bool folds_at_once() const override { return sum_.folds_at_once(); }
  void combine_all(kernels::Operands operands, std::byte* out, Count count) override {
    sum_.combine_all(operands, out, count);
  }

 private:
  [[nodiscard]] bool is_wire_form(const ConstBuffer& /*buffer*/) const override { return false; }

  template <class Real>
  void decode_as(std::span<const std::byte> wire, const Buffer& to, Count first);

  Payload& sum_;
  Layout element_;
  int operands_;
  std::optional<double> fill_;
};

}  // namespace allfold::memory
