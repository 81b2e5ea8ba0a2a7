#include "memory/device/queue.hpp"

#include <tuple>

namespace allfold::memory {
namespace {

using Work = DeviceJob::Work;

DeviceJob::Operand operand_in(const Strip& strip, const void* base) {
  return {const_cast<std::byte*>(displace(base, strip.offset)), strip.stride};
}

DeviceJob::Operand flat_operand(const Strip& strip, Flat form, const std::byte* flat) {
  const auto spread = [&](std::size_t payload) {
    if (form == Flat::packed) return to_offset(Bytes{payload});
    const Offset step = form == Flat::widened ? Offset{sizeof(float)} : extent_of(strip.element);
    return Bytes{payload} / size_of(strip.element) * step;
  };
  return {const_cast<std::byte*>(displace(flat, spread(strip.payload_offset))),
          spread(strip.payload_stride).value()};
}

/// Whether the range is one stretch of memory in its flat form, which the copy engines can move.
bool is_flat_already(const ConstBuffer& buffer, PayloadRange range, Flat form) {
  const auto element = buffer.layout->uniform_element();
  const bool keeps_bytes =
      form == Flat::packed || (form == Flat::array && element && !has_padding(*element));
  return keeps_bytes && buffer.layout->is_packed(buffer.count) &&
         range.begin + range.size <= buffer.size();
}

}  // namespace

DeviceQueue::~DeviceQueue() {
  abandon();
  device()->destroy(stream_);
}

void DeviceQueue::read(const ConstBuffer& from, PayloadRange range, Flat form, std::byte* flat) {
  if (is_flat_already(from, range, form)) {
    return copy(displace(from.layout->first_byte(from.base), to_offset(range.begin)), flat,
                range.size.value());
  }
  for_each_strip(*from.layout, from.count, range, [&](const Strip& strip) {
    move(strip, form, operand_in(strip, from.base), flat_operand(strip, form, flat), true);
  });
  flush();
}

void DeviceQueue::write(const std::byte* flat, Flat form, const Buffer& to, PayloadRange range) {
  if (is_flat_already(to, range, form)) {
    return copy(flat, displace(to.layout->first_byte(to.base), to_offset(range.begin)),
                range.size.value());
  }
  for_each_strip(*to.layout, to.count, range, [&](const Strip& strip) {
    move(strip, form, flat_operand(strip, form, flat), operand_in(strip, to.base), false);
  });
  flush();
}

void DeviceQueue::combine(BuiltinOp op, const Layout& layout, const void* left, const void* right,
                          void* out, Count count) {
  const void* kept = op == replace ? left : op == no_op ? right : nullptr;
  const bool only_moves = op == replace || op == no_op;
  if (only_moves && kept == out) return;
  for_each_strip(layout, count, [&](const Strip& strip) {
    if (only_moves)
      return move(strip, Flat::array, operand_in(strip, kept), operand_in(strip, out), true);
    add({operand_in(strip, left), operand_in(strip, right), operand_in(strip, out), strip.blocks,
         strip.block_length},
        Work::combine, strip.element, op);
  });
  flush();
}

void DeviceQueue::add_reproducibly(Scalar real, std::span<const std::byte* const> operands,
                                   std::byte* out, Count count) {
  for (const std::byte* operand : operands)
    add({{const_cast<std::byte*>(operand)}, {}, {out}, 1, count.value()}, Work::add_reproducibly,
        {real});
  flush();
}

void DeviceQueue::move(const Strip& strip, Flat form, DeviceJob::Operand from,
                       DeviceJob::Operand to, bool is_read) {
  DeviceJob::Strip blocks{from, {}, to, strip.blocks, strip.block_length};
  if (form == Flat::widened) {
    add(blocks, is_read ? Work::widen : Work::narrow, strip.element);
  } else if (has_padding(strip.element)) {
    const bool is_packed = form == Flat::packed;
    add(blocks, Work::move_pairs, strip.element, no_op, is_packed && !is_read,
        is_packed && is_read);
  } else {
    blocks.length = size_of(strip.element).times(strip.block_length).value();
    add(blocks, Work::move_bytes, {Scalar::byte});
  }
}

void DeviceQueue::add(const DeviceJob::Strip& strip, Work work, Element element, BuiltinOp op,
                      bool left_is_packed, bool out_is_packed) {
  if (strip.blocks == 0 || strip.length == 0) return;
  auto kernel =
      std::tie(batch_.work, batch_.element, batch_.op, batch_.left_is_packed, batch_.out_is_packed);
  const auto wanted = std::tie(work, element, op, left_is_packed, out_is_packed);
  if (kernel != wanted || batch_.strip_count == DeviceJob::max_strips) flush();
  kernel = wanted;
  batch_.strips[batch_.strip_count++] = strip;
}

void DeviceQueue::flush() {
  if (batch_.strip_count == 0) return;
  is_idle_ = false;
  device()->launch(stream_, batch_);
  batch_.strip_count = 0;
}

void DeviceQueue::copy(const std::byte* from, std::byte* to, std::size_t size) {
  if (size == 0) return;
  is_idle_ = false;
  device()->copy(stream_, from, to, size);
}

void DeviceQueue::launch(const CodecJob& job) {
  is_idle_ = false;
  device()->launch(stream_, job);
}

void DeviceQueue::synchronize() {
  if (!std::exchange(is_idle_, true)) device()->synchronize(stream_);
}

void DeviceQueue::abandon() noexcept {
  batch_.strip_count = 0;
  try {
    synchronize();
  } catch (...) {  // NOLINT(bugprone-empty-catch): an earlier error is on its way to the user.
  }
}

}  // namespace allfold::memory
