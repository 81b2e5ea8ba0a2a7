#include "mpi/network/stream_slots.hpp"

namespace allfold::mpi {

StreamSlots::StreamSlots(StreamWorkspace& workspace, std::byte* memory, int count)
    : workspace_{workspace} {
  slots_.reserve(count);
  for (int slot = 0; slot < count; ++slot) {
    slots_.emplace_back(memory + slot * workspace.capacity, 0);
  }
}

void StreamSlots::copy(const schedule::Step& step, const Window& window) {
  const int chunk = step.chunks.first;
  const Count count{window.units(chunk)};
  if (count.is_zero()) return;
  if (step.to == schedule::in_output) return deliver(stream(step.from), chunk, window);
  const std::byte* units = window.read(chunk, workspace_.units);
  set_size(step.to, workspace_.coder.encode(units, count, room(step.to)));
}

void StreamSlots::combine(const schedule::Step& step, const Window& window) {
  const int chunk = step.chunks.first;
  const Count count{window.units(chunk)};
  if (count.is_zero()) return;
  const StreamCoder& coder = workspace_.coder;
  const bool reads_input = step.from == schedule::in_input || step.right == schedule::in_input;
  if (step.to == schedule::in_output && !reads_input) {
    std::byte* units = window.target(chunk, workspace_.units);
    coder.decode_combined(stream(step.from), stream(step.right), units, count);
    return window.write(chunk, units);
  }
  const StreamCoder::Room spare{workspace_.spare, workspace_.capacity};
  const Bytes size =
      reads_input ? coder.combine_with_units(stream(std::max(step.from, step.right)),
                                             window.read(chunk, workspace_.units), count, spare)
                  : coder.combine(stream(step.from), stream(step.right), count, spare);
  if (step.to == schedule::in_output) return deliver(spare.first(size.value()), chunk, window);
  // The result may replace an operand, and may be longer, so the two slots trade their memory.
  workspace_.spare = std::exchange(slots_[step.to], spare.first(size.value())).data();
}

void StreamSlots::deliver(StreamCoder::Stream stream, int chunk, const Window& window) const {
  std::byte* units = window.target(chunk, workspace_.units);
  workspace_.coder.decode(stream, units, Count{window.units(chunk)});
  window.write(chunk, units);
}

}  // namespace allfold::mpi
