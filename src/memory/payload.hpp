#pragma once

#include <cstddef>
#include <span>

#include "core/buffer.hpp"
#include "kernels/move.hpp"
#include "kernels/sum_kernels.hpp"

namespace allfold::memory {

/// How a collective's data travels: as an array of equal units, in a wire form that depends on the
/// op and the type signature alone. So ranks with different layouts speak one protocol, and an
/// algorithm needs to know nothing about types.
class Payload {
 public:
  Payload(const Payload&) = delete;
  Payload& operator=(const Payload&) = delete;
  virtual ~Payload() = default;

  [[nodiscard]] Bytes unit_size() const { return unit_size_; }
  [[nodiscard]] bool commutes() const { return commutes_; }

  /// Whether units hold bytes that the caller must not touch: padding, or on a device all of them.
  /// Then only `combine` and `decode` may write to a view, and only they and `encode` may read one.
  [[nodiscard]] bool has_padding() const { return has_padding_; }

  [[nodiscard]] virtual Count units_in(const ConstBuffer& buffer) const = 0;

  /// The buffer's own memory, if it is already in wire form; otherwise null.
  template <class Void>
  [[nodiscard]] auto* view(const BasicBuffer<Void>& buffer) const {
    return is_wire_form(buffer) ? buffer.layout->first_byte(buffer.base) : nullptr;
  }

  /// Fills `wire` with the buffer's units from number `first` on.
  virtual void encode(const ConstBuffer& from, Count first, std::span<std::byte> wire) = 0;
  virtual void decode(std::span<const std::byte> wire, const Buffer& to, Count first) = 0;

  /// Sets `out = left OP right` over `count` units in wire form. `out` may be either operand.
  virtual void combine(const std::byte* left, const std::byte* right, std::byte* out,
                       Count count) = 0;

  /// Whether `combine` would round too early, so that only `combine_all` may be used.
  [[nodiscard]] virtual bool folds_at_once() const { return false; }
  virtual void combine_all(kernels::Operands /*operands*/, std::byte* /*out*/, Count /*count*/) {
    fail(ErrorCode::invalid_op, "this payload combines two operands at a time");
  }

  /// From one place on the wire to another.
  virtual void copy(std::span<const std::byte> wire, std::byte* to) {
    kernels::move_bytes(wire.data(), to, wire.size());
  }

  /// Comes before the buffers are first touched.
  virtual void start() {}
  /// Comes after a run of `encode` and `decode`. Only then is all written, and may the input
  /// change.
  virtual void finish() {}

 protected:
  Payload(Bytes unit_size, bool commutes, bool has_padding = false)
      : unit_size_{unit_size}, commutes_{commutes}, has_padding_{has_padding} {}

  [[nodiscard]] virtual bool is_wire_form(const ConstBuffer& buffer) const = 0;

 private:
  Bytes unit_size_;
  bool commutes_;
  bool has_padding_;
};

}  // namespace allfold::memory
