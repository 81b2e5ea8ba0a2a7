#pragma once

#include <bit>

#include "memory/payload.hpp"
#include "node/channel.hpp"

namespace allfold::node {

/// How many units go in one piece of a message of `units`, if a slot must hold `shares` pieces.
/// Short pieces let the ranks overlap; long ones spread the cost of the flag.
inline std::size_t piece_length(const Channel& channel, Bytes unit, std::size_t units,
                                std::size_t shares = 1) {
  const std::size_t preferred = std::clamp<std::size_t>(
      std::bit_floor(units * unit.value() / (4 * shares)), 8 << 10, 64 << 10);
  const std::size_t room =
      channel.max_slot_size().value() / shares / memory::cache_line * memory::cache_line;
  return unit.value() > room ? 0
                             : std::max<std::size_t>(1, std::min(room, preferred) / unit.value());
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
  const std::byte* result = operand(0);
  for (int index = 1; index < operands; ++index) {
    std::byte* target = index + 1 == operands ? out : partial;
    payload.combine(result, operand(index), target, Count{count});
    result = target;
  }
  return result;
}

}  // namespace allfold::node
