#pragma once

#include <optional>

#include "core/op.hpp"
#include "kernels/combine.hpp"
#include "memory/payload.hpp"
#include "memory/staging.hpp"

namespace allfold::memory {

/// For a built-in op on one kind of element. A unit is an element, as it lies in an array.
class ElementPayload final : public Payload {
 public:
  ElementPayload(BuiltinOp op, Element element)
      : Payload{to_bytes(extent_of(element)), Op{op}.commutes(), allfold::has_padding(element)},
        element_{element},
        kernel_{kernels::array_kernel(op, element)} {}

  [[nodiscard]] kernels::ArrayKernel kernel() const { return kernel_; }
  [[nodiscard]] Count units_in(const ConstBuffer& buffer) const override;
  void encode(const ConstBuffer& from, Count first, std::span<std::byte> wire) override;
  void decode(std::span<const std::byte> wire, const Buffer& to, Count first) override;
  void combine(const std::byte* left, const std::byte* right, std::byte* out, Count count) override;

 private:
  [[nodiscard]] bool is_wire_form(const ConstBuffer& buffer) const override;

  Element element_;
  kernels::ArrayKernel kernel_;
};

/// The wire form is the packed payload.
class PackedPayload : public Payload {
 public:
  [[nodiscard]] Count units_in(const ConstBuffer& buffer) const override;
  void encode(const ConstBuffer& from, Count first, std::span<std::byte> wire) override;
  void decode(std::span<const std::byte> wire, const Buffer& to, Count first) override;

 protected:
  using Payload::Payload;
  [[nodiscard]] bool is_wire_form(const ConstBuffer& buffer) const override;
};

/// For data that only moves. A unit is a byte, so any two types of one size match.
class BytePayload final : public PackedPayload {
 public:
  BytePayload() : PackedPayload{Bytes{1}, false} {}

  [[nodiscard]] Count units_in(const ConstBuffer& buffer) const override {
    return Count{buffer.size().value()};
  }
  void combine(const std::byte* left, const std::byte* right, std::byte* out, Count count) override;
};

/// For a user op, or a built-in op on a struct of several kinds of element. A unit is a packed
/// item. A user op always sees items in their own layout.
class ItemPayload final : public PackedPayload {
 public:
  ItemPayload(Op op, const Layout& layout)
      : PackedPayload{layout.size(), op.commutes()}, op_{op}, layout_{&layout} {}

  void combine(const std::byte* left, const std::byte* right, std::byte* out, Count count) override;

 private:
  void combine_in_layout(const std::byte* left, const std::byte* right, std::byte* out,
                         Count count);
  void reserve(std::optional<Staging>& staging, Count count) const;

  Op op_;
  const Layout* layout_;
  std::optional<Staging> left_;
  std::optional<Staging> right_;
};

}  // namespace allfold::memory
