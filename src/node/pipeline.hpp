#pragma once

#include <bit>

#include "memory/payload.hpp"
#include "node/channel.hpp"
#include "node/operands.hpp"

namespace allfold::node {

/// The bytes for each of `shares` pieces in one slot.
inline Bytes share_room(const Channel& channel, std::size_t shares) {
  return Bytes{channel.max_slot_size().value() / shares / memory::cache_line * memory::cache_line};
}

/// How many of `units` go in one piece, if a slot must hold `shares` pieces.
/// Short pieces let the ranks overlap; long ones spread the cost of the flag.
inline std::size_t piece_length(const Channel& channel, Bytes unit, std::size_t units,
                                std::size_t shares = 1) {
  const std::size_t size = unit.times(units).value();
  if (size <= channel.shortest_piece() && shares == 1) return std::max<std::size_t>(units, 1);
  const std::size_t preferred =
      std::clamp(std::bit_floor(size / 4), channel.shortest_piece(), channel.longest_piece());
  return std::max<std::size_t>(
      1, std::min(share_room(channel, shares).value(), preferred) / unit.value());
}

/// Whether a slot is filled with ordinary stores, without asking the channel's `StoreChoice`. If
/// two ranks both write, each already holds its slot's lines.
inline bool is_always_cached(const Channel& channel, std::size_t size, bool all_write) {
  return size <= 8 * memory::cache_line || (all_write && channel.ranks() == 2) ||
         channel.is_on_device();
}

/// Encodes a piece into a claimed slot.
inline void fill(Channel& channel, const Source& source, Piece piece, std::byte* slot,
                 bool all_write) {
  if (is_always_cached(channel, source.size_of(piece), all_write))
    return source.encode(piece, slot);
  channel.store_choice().write(source.size_of(piece), [&](Stores stores) {
    stores == Stores::cached ? source.encode(piece, slot)
                             : source.stream(piece, slot, channel.scratch());
  });
}

/// Runs `begin(i)`, which gives a round, one piece ahead of `finish(i, round)`, so that a rank has
/// work to do while its last piece travels. Each round is released after it is finished.
template <class Begin, class Finish>
void pipeline(Channel& channel, std::size_t pieces, const Begin& begin, const Finish& finish) {
  Round next = begin(0);
  for (std::size_t index = 0; index < pieces; ++index) {
    const Round round = next;
    if (index + 1 < pieces) next = begin(index + 1);
    finish(index, round);
    channel.release(round);
  }
}

/// Combines `operand(0)` to `operand(operands - 1)`, from the left, into `out`. `out` is written
/// only by the last step, so it may be one of them; partial results go to `partial`.
/// Gives where the result is, which for a single operand is that operand.
template <class Operand>
const std::byte* fold(memory::Payload& payload, std::size_t count, int operands,
                      const Operand& operand, std::byte* partial, std::byte* out) {
  if (operands > 2 && payload.folds_at_once()) [[unlikely]] {
    std::array<const std::byte*, kernels::most_operands_at_once> all;
    for (int index = 0; index < operands; ++index) all.at(index) = operand(index);
    payload.combine_all(std::span{all}.first(operands), out, Count{count});
    return out;
  }
  const std::byte* result = operand(0);
  for (int index = 1; index < operands; ++index) {
    std::byte* target = index + 1 == operands ? out : partial;
    payload.combine(result, operand(index), target, Count{count});
    result = target;
  }
  return result;
}

}  // namespace allfold::node
