#pragma once

#include <cstdint>
#include <vector>

#include "core/buffer.hpp"
#include "core/collective.hpp"
#include "core/stamp.hpp"

namespace allfold {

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

  /// Empty if they are equal.
  [[nodiscard]] std::span<const Share> listed() const { return listed_; }

  /// The most items in a share.
  [[nodiscard]] Count longest() const {
    Count most = each_;
    for (const Share& share : listed_) most = std::max(most, share.count);
    return most;
  }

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
/// A buffer that is divided has the sum of its shares as its count.
struct Call {
  Collective kind;
  int root = 0;
  ConstBuffer send;
  Buffer receive;
  Shares send_shares;
  Shares receive_shares;
  /// Whether this is a `v` form.
  bool shares_vary = false;
  /// Both buffers still say where the data is. In a mover, this rank's own block needs no copy. In
  /// reduce_scatter, `receive` is the start of `send`. In other reductions the two are the same.
  bool in_place = false;
  /// Whether a mover's receive buffer may not be longer than what is sent.
  bool sizes_must_match = false;
  Stamp stamp;

  [[nodiscard]] ConstBuffer send_block(int rank) const { return send_shares.block(send, rank); }
  [[nodiscard]] Buffer receive_block(int rank) const { return receive_shares.block(receive, rank); }
};

}  // namespace allfold
