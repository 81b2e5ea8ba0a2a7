#pragma once

#include <cstdint>
#include <vector>

#include "core/buffer.hpp"
#include "core/stamp.hpp"

namespace allfold {

/// The forms with equal and with varying shares count as one.
enum class Collective : std::uint8_t {
  allreduce,
  reduce,
  reduce_scatter,
  scan,
  exscan,
  bcast,
  gather,
  scatter,
  allgather,
};

constexpr bool only_moves(Collective kind) { return kind >= Collective::bcast; }

constexpr bool has_root(Collective kind) {
  using enum Collective;
  return kind == reduce || kind == bcast || kind == gather || kind == scatter;
}

/// The address `index` extents from the buffer's base.
template <class Void>
Void* item_at(const BasicBuffer<Void>& buffer, std::int64_t index) {
  const auto steps = static_cast<std::size_t>(index);
  const Offset distance = buffer.layout->extent().times(index < 0 ? 0 - steps : steps);
  return displace(buffer.base, index < 0 ? Offset{} - distance : distance);
}

/// Which items of a buffer belong to which rank.
class Shares {
 public:
  struct Share {
    Count count;
    std::int64_t first;  ///< In extents from the base address.
  };

  Shares() = default;
  explicit Shares(Count each) : each_{each} {}
  explicit Shares(std::vector<Share> listed) : listed_{std::move(listed)} {}

  [[nodiscard]] Share of(int rank) const {
    if (!listed_.empty()) return listed_[rank];
    return {each_, narrow<std::int64_t>(each_.times(rank).value(), "a share's position")};
  }

  /// The part of `whole` that belongs to `rank`.
  template <class Void>
  [[nodiscard]] BasicBuffer<Void> block(const BasicBuffer<Void>& whole, int rank) const {
    const auto [count, first] = of(rank);
    return {count.is_zero() ? whole.base : item_at(whole, first), count, whole.layout};
  }

  /// The shortest run of items that holds every share.
  [[nodiscard]] Share hull(int ranks) const {
    std::optional<Footprint> items;
    for (int rank = 0; rank < ranks; ++rank) {
      const auto [count, first] = of(rank);
      if (count.is_zero()) continue;
      const Footprint own{Offset{first}, Offset{first} + count * Offset{1}};
      items =
          items ? Footprint{std::min(items->begin, own.begin), std::max(items->end, own.end)} : own;
    }
    return items ? Share{Count{items->size().value()}, items->begin.value()} : Share{};
  }

 private:
  Count each_;
  std::vector<Share> listed_;
};

/// One rank's part in a collective, already checked. A buffer that is insignificant on this rank
/// has count 0.
///
/// `shares` divides `send` in reduce_scatter and at the root of scatter, and `receive` in allgather
/// and at the root of gather. That buffer's count is the sum of the shares. In bcast, the root has
/// `send` and the others have `receive`.
struct Call {
  Collective kind;
  int root = 0;
  ConstBuffer send;
  Buffer receive;
  Shares shares;
  /// Whether this is a `v` form. Then in gather and scatter, only the root knows all sizes.
  bool shares_vary = false;
  /// Both buffers still say where the data is. In a mover, this rank's own block needs no copy. In
  /// reduce_scatter, `receive` is the start of `send`. In other reductions the two are the same.
  bool in_place = false;
  /// Whether a mover's receive buffer may not be longer than what is sent.
  bool sizes_must_match = false;
  Stamp stamp;

  [[nodiscard]] ConstBuffer send_block(int rank) const { return shares.block(send, rank); }
  [[nodiscard]] Buffer receive_block(int rank) const { return shares.block(receive, rank); }
};

}  // namespace allfold
