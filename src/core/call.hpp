#pragma once

#include <cstdint>
#include <vector>

#include "core/buffer.hpp"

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

constexpr bool has_root(Collective kind) {
  using enum Collective;
  return kind == reduce || kind == bcast || kind == gather || kind == scatter;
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
    if (count.is_zero()) return {whole.base, count, whole.layout};
    const Offset distance = whole.layout->extent().times(
        first < 0 ? 0 - static_cast<std::size_t>(first) : static_cast<std::size_t>(first));
    return {displace(whole.base, first < 0 ? Offset{} - distance : distance), count, whole.layout};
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
  /// If given, a receiver of a bcast within a node notes here how much the root sent.
  Bytes* sent_size = nullptr;

  [[nodiscard]] ConstBuffer send_block(int rank) const { return shares.block(send, rank); }
  [[nodiscard]] Buffer receive_block(int rank) const { return shares.block(receive, rank); }
};

}  // namespace allfold
