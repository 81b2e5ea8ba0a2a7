#include "memory/device/reachable.hpp"

#include <algorithm>

#include "memory/copy_payload.hpp"
#include "memory/device/staged_payload.hpp"

namespace allfold::memory {
namespace {

Residence residence_of_bytes(std::span<const std::byte> bytes) {
  return bytes.empty() || device() == nullptr ? Residence{} : device()->locate(bytes.data());
}

}  // namespace

int gpu_holding(std::initializer_list<std::span<const std::byte>> buffers) {
  int first = -1;
  for (const auto buffer : buffers) {
    const Residence where = residence_of_bytes(buffer);
    await_user_stream(nullptr, where);
    if (first < 0 && where.is_on_device()) first = where.ordinal;
  }
  return first;
}

void copy_anywhere(std::span<const std::byte> from, std::byte* to) {
  if (gpu_holding({from, {to, from.size()}}) < 0)
    return static_cast<void>(std::ranges::copy(from, to));
  const Layout layout = Layout::of({Scalar::byte});
  BytePayload bytes;
  StagedPayload staged{
      bytes, std::nullopt, {residence_of_bytes(from), residence_of_bytes({to, from.size()})}};
  copy_payload(staged, {from.data(), Count{from.size()}, &layout},
               {to, Count{from.size()}, &layout});
  staged.finish();
}

Reachable::Reachable(std::span<const std::byte> bytes, int ordinal, Use use)
    : original_{const_cast<std::byte*>(bytes.data()), bytes.size()} {
  const Residence where = residence_of_bytes(bytes);
  if (bytes.empty() || (where.is_on_device() && where.ordinal == ordinal)) return;
  copy_ = allocate_with_device({MemoryKind::device, ordinal}, Bytes{bytes.size()});
  if (use == Use::read) copy_anywhere(bytes, copy_.get());
}

void Reachable::hand_back(Bytes size) const {
  if (copy_) copy_anywhere(bytes().first(size.value()), original_.data());
}

}  // namespace allfold::memory
