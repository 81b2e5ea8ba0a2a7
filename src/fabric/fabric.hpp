#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "engine/transport.hpp"

/// Messages between processes that have no MPI.
namespace allfold::fabric {

/// Messages of different lanes never match each other.
enum class Lane : std::uint8_t { collectives, program, notices };

inline constexpr int any = -1;

/// What a receive chooses a message by.
struct Label {
  Label() = default;
  explicit Label(std::uint64_t packed) : bits{packed} {}
  Label(Lane lane, int source, int tag)
      : bits{static_cast<std::uint64_t>(lane) << lane_shift |
             (static_cast<std::uint64_t>(source) << source_shift & source_mask) |
             static_cast<std::uint32_t>(tag)} {}

  [[nodiscard]] int source() const {
    return static_cast<int>((bits & source_mask) >> source_shift);
  }
  [[nodiscard]] int tag() const { return static_cast<int>(bits & tag_mask); }

  static constexpr int source_shift = 32;
  static constexpr int lane_shift = 62;
  static constexpr std::uint64_t tag_mask = (1ULL << source_shift) - 1;
  static constexpr std::uint64_t source_mask = (1ULL << lane_shift) - 1 - tag_mask;

  std::uint64_t bits = 0;
};

struct Pattern {
  /// `source` and `tag` may be `any`.
  Pattern(Lane lane, int source, int tag)
      : label{lane, source, tag},
        mask{~((source == any ? Label::source_mask : 0) | (tag == any ? Label::tag_mask : 0))} {}

  [[nodiscard]] bool matches(Label other) const { return ((other.bits ^ label.bits) & mask) == 0; }

  Label label;
  std::uint64_t mask;
};

/// One send or receive. It and its buffer must stay until it has ended, or the fabric is gone.
struct Transfer {
  bool has_ended = false;
  Label label;
  std::size_t size = 0;  ///< As it was sent. Beyond a receive's room it need not be exact.
};

/// Messages from one rank to another are matched in the order of their start. No function waits for
/// a peer, and one thread at a time may call them. A transfer with a rank that is gone may never
/// end. Destroying the fabric drops all transfers, and the others then see this rank as gone.
class Fabric {
 public:
  Fabric() = default;
  Fabric(const Fabric&) = delete;
  Fabric& operator=(const Fabric&) = delete;
  virtual ~Fabric() = default;

  virtual void send(Transfer& transfer, int peer, Label label, std::span<const std::byte> data) = 0;
  /// A message that does not fit leaves the room undefined, and nothing beyond it touched.
  virtual void receive(Transfer& transfer, Pattern pattern, std::span<std::byte> room) = 0;
  /// The first such message that waits to be received.
  virtual std::optional<Label> peek(Pattern pattern) = 0;
  /// Lets all transfers advance, and gives whether any has.
  virtual bool progress() = 0;
  /// Whether the peer is known to have closed its fabric, or died.
  virtual bool is_gone(int peer) = 0;

  /// Whether a send that has ended may still need `progress` to arrive.
  [[nodiscard]] virtual bool holds_back() const = 0;
  /// Waits, for at most `limit`, until no such send is left.
  virtual void flush(std::chrono::milliseconds limit) = 0;
};

/// Collective, on ranks of one node. Null on all if any cannot share memory with the others.
std::unique_ptr<Fabric> connect_inboxes(const engine::Startup& startup);

/// Collective. Throws on all ranks if any cannot use UCX.
std::unique_ptr<Fabric> connect_ucx(const engine::Startup& startup);

}  // namespace allfold::fabric
