#pragma once

#include <optional>

#include "memory/device/lane.hpp"
#include "memory/device/stream_memory.hpp"
#include "memory/plain_payload.hpp"

namespace allfold::memory {

/// Lets any algorithm run on device buffers: it gives another payload's wire form, in host memory.
///
/// Input is read ahead and output written behind, in windows of pinned memory that hold only the
/// type's bytes. So nothing here depends on a lower bound, and no hole is written.
class StagedPayload final : public Payload {
 public:
  struct Sides {
    Residence send;     ///< Of all that `encode` is given.
    Residence receive;  ///< Of all that `decode` is given.
    void* stream = nullptr;
    std::size_t send_blocks = 1;  ///< How many buffers `encode` reads in turn.
  };

  /// `element` is what one unit of `inner` stands for; nothing if its wire form is the packed
  /// payload.
  StagedPayload(Payload& inner, std::optional<Element> element, const Sides& sides);

  [[nodiscard]] const Sides& sides() const { return sides_; }
  [[nodiscard]] Payload& inner() const { return inner_; }
  /// What `start` would wait for.
  [[nodiscard]] std::vector<Milestone> mark_streams() const;

  [[nodiscard]] Count units_in(const ConstBuffer& buffer) const override {
    return inner_.units_in(buffer);
  }
  void encode(const ConstBuffer& from, Count first, std::span<std::byte> wire) override;
  void decode(std::span<const std::byte> wire, const Buffer& to, Count first) override;
  void combine(const std::byte* left, const std::byte* right, std::byte* out,
               Count count) override {
    inner_.combine(left, right, out, count);
  }
  [[nodiscard]] bool folds_at_once() const override { return inner_.folds_at_once(); }
  void combine_all(kernels::Operands operands, std::byte* out, Count count) override {
    inner_.combine_all(operands, out, count);
  }
  void start() override;
  void finish() override;

 private:
  /// Three windows of one input: the last, the current and the next. They are counted in cells,
  /// which are elements or packed bytes.
  struct Input {
    static constexpr std::size_t windows = 3;
    static constexpr std::size_t none = SIZE_MAX;

    const void* base = nullptr;
    Count count;
    std::array<std::size_t, windows> held{none, none, none};
    std::size_t arriving = none;
  };

  /// Neighbouring cells that wait in pinned memory to be written.
  struct Run {
    Buffer to;
    std::size_t first;
    std::size_t count;
    std::byte* cells;
  };

  [[nodiscard]] bool is_wire_form(const ConstBuffer& /*buffer*/) const override { return false; }
  [[nodiscard]] PayloadRange range_of(std::size_t first, std::size_t count) const;
  Buffer window_of(const ConstBuffer& from, std::size_t index);
  void launch_writes();

  Payload& inner_;
  Sides sides_;
  BytePayload bytes_;
  Payload& converter_;  // Between cells in host memory and the wire.
  Layout cell_;
  Flat form_;
  std::size_t cells_per_unit_;
  std::size_t cell_extent_;
  std::size_t window_length_;

  Lane::Lease reading_;
  std::vector<Input> inputs_;
  std::size_t next_input_ = 0;

  Lane::Lease writing_;
  std::vector<Run> runs_;
  std::size_t half_ = 0;  // Of the pinned memory. One fills while the other is written.
  std::size_t filled_ = 0;
};

}  // namespace allfold::memory
