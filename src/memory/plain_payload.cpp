#include "memory/plain_payload.hpp"

#include "core/layout_walk.hpp"
#include "kernels/pack.hpp"

namespace allfold::memory {
namespace {

/// Small enough that unpacked items are still in cache when the op reads them.
constexpr Bytes staging_budget{32 << 10};

/// An item built on MPI_BOTTOM may span so much that the address space has no room for its copies.
bool is_far_flung(const Layout& layout) {
  const Bytes span = to_bytes(layout.true_extent());
  return span > Bytes{1 << 28} && span.value() / 16 > layout.size().value();
}

}  // namespace

Count ElementPayload::units_in(const ConstBuffer& buffer) const {
  const Bytes each = size_of(element_);
  return buffer.layout->size() == each ? buffer.count : buffer.size() / each;
}

void ElementPayload::encode(const ConstBuffer& from, Count first, std::span<std::byte> wire) {
  kernels::gather(from, first, wire);
}

void ElementPayload::decode(std::span<const std::byte> wire, const Buffer& to, Count first) {
  kernels::scatter(wire, to, first);
}

void ElementPayload::combine(const std::byte* left, const std::byte* right, std::byte* out,
                             Count count) {
  kernel_(left, right, out, count.value());
}

bool ElementPayload::is_wire_form(const ConstBuffer& buffer) const {
  return buffer.layout->is_array(buffer.count);
}

Count PackedPayload::units_in(const ConstBuffer& buffer) const {
  return buffer.size() / unit_size();
}

void PackedPayload::encode(const ConstBuffer& from, Count first, std::span<std::byte> wire) {
  kernels::pack(from, first * unit_size(), wire);
}

void PackedPayload::decode(std::span<const std::byte> wire, const Buffer& to, Count first) {
  kernels::unpack(wire, to, first * unit_size());
}

bool PackedPayload::is_wire_form(const ConstBuffer& buffer) const {
  return buffer.layout->is_packed(buffer.count);
}

void BytePayload::combine(const std::byte* /*left*/, const std::byte* /*right*/, std::byte* /*out*/,
                          Count /*count*/) {
  fail(ErrorCode::invalid_op, "data that only moves has no op");
}

void ItemPayload::combine(const std::byte* left, const std::byte* right, std::byte* out,
                          Count count) {
  if (!op_.is_builtin() || !is_far_flung(*layout_)) {
    combine_in_layout(left, right, out, count);
    return;
  }
  for_each_strip(*layout_, count, [&](const Strip& strip) {
    const Layout element = Layout::of(strip.element);
    ItemPayload elements{op_, element};
    for (std::size_t block = 0; block < strip.blocks; ++block) {
      const std::size_t at = strip.payload_offset + block * strip.payload_stride;
      elements.combine_in_layout(left + at, right + at, out + at, Count{strip.block_length});
    }
  });
}

void ItemPayload::combine_in_layout(const std::byte* left, const std::byte* right, std::byte* out,
                                    Count count) {
  // An op may assign whole structs, so even one item is used where it lies only if it has no tail.
  const bool is_packed = layout_->is_packed(Count{2});
  if (is_packed && (out != left || op_.is_builtin())) {
    kernels::combine(op_, *layout_, layout_->base_within(left, count),
                     layout_->base_within(right, count), layout_->base_within(out, count), count);
    return;
  }
  reserve(left_, count);
  reserve(right_, count);
  for (Count done; done < count;) {
    const Count batch = std::min(count - done, left_->capacity());
    const std::size_t at = (done * unit_size()).value();
    const std::size_t size = (batch * unit_size()).value();
    const Buffer in = left_->first(batch);
    const Buffer inout = right_->first(batch);
    kernels::unpack({left + at, size}, in, Bytes{});
    kernels::unpack({right + at, size}, inout, Bytes{});
    kernels::combine(op_, *layout_, in.base, inout.base, batch);
    kernels::pack(inout, Bytes{}, {out + at, size});
    done += batch;
  }
}

void ItemPayload::reserve(std::optional<Staging>& staging, Count count) const {
  const Count capacity = std::min(count, Staging::capacity_within(*layout_, staging_budget));
  if (!staging || staging->capacity() < capacity) staging.emplace(*layout_, capacity);
}

}  // namespace allfold::memory
