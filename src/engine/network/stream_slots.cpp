#include "engine/network/stream_slots.hpp"

namespace allfold::engine {

StreamSlots::StreamSlots(StreamWorkspace& workspace, std::byte* memory, int count)
    : workspace_{workspace} {
  slots_.reserve(count);
  for (int slot = 0; slot < count; ++slot) {
    slots_.emplace_back(memory + slot * workspace.capacity, 0);
  }
}

void StreamSlots::admit(schedule::Place slot, Bytes size, int peer) {
  slots_[slot] = room(slot).first(size.value() <= workspace_.capacity ? size.value() : 0);
  if (workspace_.coder.is_of_this_call(slots_[slot])) return;
  fail(ErrorCode::mismatch,
       "rank {} differs from this rank in the count, type, op, error_bound or fill, or in whether "
       "an "
       "earlier call had a bound; ALLFOLD_CHECK=1 says more",
       peer);
}

void StreamSlots::copy(const schedule::Step& step, const Cursor& cursor) {
  const int chunk = cursor.chunks_of(step).first;
  const Count count{cursor.units(chunk)};
  if (count.is_zero()) return;
  if (step.to == schedule::in_output) return deliver(stream(step.from), chunk, cursor);
  const std::byte* units = cursor.read(chunk, workspace_.units);
  slots_[step.to] =
      room(step.to).first(workspace_.coder.encode(units, count, room(step.to)).value());
}

void StreamSlots::combine(const schedule::Step& step, const Cursor& cursor) {
  const int chunk = step.chunks.first;
  const Count count{cursor.units(chunk)};
  if (count.is_zero()) return;
  const StreamCoder& coder = workspace_.coder;
  const bool reads_input = step.from == schedule::in_input || step.right == schedule::in_input;
  if (step.to == schedule::in_output && !reads_input) {
    std::byte* units = cursor.target(chunk, workspace_.units);
    coder.decode_combined(stream(step.from), stream(step.right), units, count);
    return cursor.write(chunk, units);
  }
  const StreamCoder::Room spare{workspace_.spare, workspace_.capacity};
  const Bytes size =
      reads_input ? coder.combine_with_units(stream(std::max(step.from, step.right)),
                                             cursor.read(chunk, workspace_.units), count, spare)
                  : coder.combine(stream(step.from), stream(step.right), count, spare);
  if (step.to == schedule::in_output) return deliver(spare.first(size.value()), chunk, cursor);
  // The result may replace an operand, and may be longer, so the two slots trade their memory.
  workspace_.spare = std::exchange(slots_[step.to], spare.first(size.value())).data();
}

void StreamSlots::deliver(StreamCoder::Stream stream, int chunk, const Cursor& cursor) const {
  std::byte* units = cursor.target(chunk, workspace_.units);
  workspace_.coder.decode(stream, units, Count{cursor.units(chunk)});
  cursor.write(chunk, units);
}

}  // namespace allfold::engine
