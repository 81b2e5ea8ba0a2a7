#pragma once

#include "memory/device/queue.hpp"
#include "memory/payload.hpp"

namespace allfold::memory {

/// The two queues of a rank whose wire data stays where only kernels and copies touch it. Filling
/// slots overlaps with the rest.
struct QueuePair {
  explicit QueuePair(int ordinal) : outgoing{ordinal}, incoming{ordinal} {}

  DeviceQueue outgoing;
  DeviceQueue incoming;  ///< Also takes all that involves `scratch`.
  std::span<std::byte> scratch;
};

/// A payload whose buffers, wire data and arithmetic are all on the device. Its functions only
/// enqueue.
class ResidentPayload final : public Payload {
 public:
  /// For a built-in op on an element that the device computes, or `no_op` on bytes.
  ResidentPayload(QueuePair& queues, BuiltinOp op, Element element, Flat form,
                  bool is_reproducible);

  [[nodiscard]] Count units_in(const ConstBuffer& buffer) const override {
    return buffer.size() / element_size_;
  }
  void encode(const ConstBuffer& from, Count first, std::span<std::byte> wire) override;
  void decode(std::span<const std::byte> wire, const Buffer& to, Count first) override;
  void combine(const std::byte* left, const std::byte* right, std::byte* out, Count count) override;
  [[nodiscard]] bool folds_at_once() const override { return is_reproducible_; }
  void combine_all(kernels::Operands operands, std::byte* out, Count count) override;
  void copy(std::span<const std::byte> wire, std::byte* to) override;

 private:
  [[nodiscard]] bool is_wire_form(const ConstBuffer& buffer) const override;
  [[nodiscard]] PayloadRange range_of(Count first, std::size_t wire_size) const;

  QueuePair& queues_;
  BuiltinOp op_;
  Flat form_;
  bool is_reproducible_;
  Bytes element_size_;
  Layout unit_;
};

}  // namespace allfold::memory
