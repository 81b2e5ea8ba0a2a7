#include "memory/device/resident_payload.hpp"

#include "core/op.hpp"
#include "memory/sum_payload.hpp"

namespace allfold::memory {
namespace {

Element unit_of(Element element, Flat form) {
  return form == Flat::widened ? Element{Scalar::float32} : element;
}

}  // namespace

ResidentPayload::ResidentPayload(QueuePair& queues, BuiltinOp op, Element element, Flat form,
                                 bool is_reproducible)
    : Payload{to_bytes(extent_of(unit_of(element, form))), Op{op}.commutes(), true},
      queues_{queues},
      op_{op},
      form_{form},
      is_reproducible_{is_reproducible},
      element_size_{size_of(element)},
      unit_{Layout::of(unit_of(element, form))} {}

PayloadRange ResidentPayload::range_of(Count first, std::size_t wire_size) const {
  return {first * element_size_, Bytes{wire_size} / unit_size() * element_size_};
}

void ResidentPayload::encode(const ConstBuffer& from, Count first, std::span<std::byte> wire) {
  const std::span scratch = queues_.scratch;
  const bool is_scratch = !std::less{}(wire.data(), scratch.data()) &&
                          std::less{}(wire.data(), std::to_address(scratch.end()));
  (is_scratch ? queues_.incoming : queues_.outgoing)
      .read(from, range_of(first, wire.size()), form_, wire.data());
}

void ResidentPayload::decode(std::span<const std::byte> wire, const Buffer& to, Count first) {
  queues_.incoming.write(wire.data(), form_, to, range_of(first, wire.size()));
}

void ResidentPayload::combine(const std::byte* left, const std::byte* right, std::byte* out,
                              Count count) {
  if (is_reproducible_) return combine_all(std::array{left, right}, out, count);
  queues_.incoming.combine(op_, unit_, left, right, out, count);
}

void ResidentPayload::combine_all(kernels::Operands operands, std::byte* out, Count count) {
  const Scalar real = real_part_of(unit_.root().element.value);
  queues_.incoming.add_reproducibly(real, operands, out, count * unit_size() / size_of({real}));
}

void ResidentPayload::copy(std::span<const std::byte> wire, std::byte* to) {
  queues_.incoming.copy(wire.data(), to, wire.size());
}

bool ResidentPayload::is_wire_form(const ConstBuffer& buffer) const {
  if (form_ == Flat::packed) return buffer.layout->is_packed(buffer.count);
  return form_ == Flat::array && buffer.layout->is_array(buffer.count);
}

}  // namespace allfold::memory
