#include "memory/device/reach.hpp"

#include <algorithm>
#include <cstring>

namespace allfold::memory {
namespace {

/// After the notes, a lane's pinned memory has one such part for each direction.
constexpr std::size_t part_size = (Lane::pinned_size.value() - Reach::notes_size) / 2;

void download(Lane& lane, std::span<const std::byte> from, std::byte* to) {
  for (std::size_t done = 0, size = 0; done < from.size(); done += size) {
    size = std::min(from.size() - done, Lane::pinned_size.value());
    lane.queue().copy(&from[done], lane.pinned(), size);
    lane.queue().synchronize();
    std::memcpy(to + done, lane.pinned(), size);
  }
}

}  // namespace

int gpu_holding(std::initializer_list<std::span<const std::byte>> buffers) {
  for (const auto buffer : buffers) {
    if (buffer.empty() || device() == nullptr) continue;
    if (const Residence where = device()->locate(buffer.data()); where.is_on_device())
      return where.ordinal;
  }
  return -1;
}

std::byte* Reach::scratch(Bytes size) {
  return scratch_.emplace_back(allocate_scratch(queue().stream(), size)).get();
}

Residence Reach::await(const std::byte* bytes) {
  const Residence where = device()->locate(bytes);
  if (where.is_on_device() && order_ == Order::after_default_stream &&
      std::exchange(awaited_, where.ordinal) != where.ordinal)
    Milestone{Stream{nullptr, where.ordinal}}.precede(queue().stream());
  return where;
}

const std::byte* Reach::input(std::span<const std::byte> bytes) {
  if (bytes.empty()) return nullptr;
  const Residence where = await(bytes.data());
  if (where.is_on_device() && where.ordinal == queue().ordinal()) return bytes.data();
  std::byte* copy = scratch(Bytes{bytes.size()});
  if (where.kind != MemoryKind::host) return queue().copy(bytes.data(), copy, bytes.size()), copy;
  for (std::size_t done = 0, size = 0; done < bytes.size(); done += size, uploaded_ += size) {
    if (uploaded_ == part_size) queue().synchronize();
    uploaded_ %= part_size;
    size = std::min(bytes.size() - done, part_size - uploaded_);
    std::byte* pinned = notes() + notes_size + uploaded_;
    std::memcpy(pinned, &bytes[done], size);
    queue().copy(pinned, copy + done, size);
  }
  return copy;
}

std::byte* Reach::output(std::span<std::byte> bytes) {
  if (bytes.empty()) return nullptr;
  output_ = bytes.data();
  const Residence where = await(output_);
  if (where.is_on_device() && where.ordinal == queue().ordinal()) return stand_in_ = output_;
  // Kernels write a short one across the bus themselves, which spares a wait for its size.
  const bool is_short = !where.is_on_device() && bytes.size() <= part_size;
  return stand_in_ = is_short ? notes() + notes_size + part_size : scratch(Bytes{bytes.size()});
}

void Reach::hand_back(Bytes size) {
  if (stand_in_ == output_) return;
  if (stand_in_ == notes() + notes_size + part_size) {
    std::memcpy(output_, stand_in_, size.value());
  } else if (device()->locate(output_).kind == MemoryKind::host) {
    download(*lane_, {stand_in_, size.value()}, output_);
  } else {
    queue().copy(stand_in_, output_, size.value());
    queue().synchronize();
  }
}

void copy_anywhere(std::span<const std::byte> from, std::span<std::byte> to) {
  if (from.empty()) return;
  Reach reach{gpu_holding({from, to}), Reach::Order::after_default_stream};
  const std::byte* source = reach.input(from);
  reach.queue().copy(source, reach.output(to), to.size());
  reach.queue().synchronize();
  reach.hand_back(Bytes{to.size()});
}

}  // namespace allfold::memory
