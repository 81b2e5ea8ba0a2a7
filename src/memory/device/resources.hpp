#pragma once

#include <memory>

#include "core/call.hpp"
#include "memory/device/device.hpp"

namespace allfold::memory {

/// Where a buffer's data lies. Its base address may be somewhere else entirely.
inline Residence residence_of(const ConstBuffer& buffer) {
  if (device() == nullptr || buffer.size().is_zero()) return {};
  return device()->locate(buffer.layout->first_byte(buffer.base));
}

/// The same for a buffer that is divided into shares, none of which need start at its base.
inline Residence residence_of(const Shares& shares, const ConstBuffer& whole, int ranks) {
  for (int rank = 0; rank < ranks && !whole.size().is_zero(); ++rank) {
    if (!shares.of(rank).count.is_zero()) return residence_of(shares.block(whole, rank));
  }
  return {};
}

/// For a plain array.
inline bool is_on_device(const void* address) {
  return device() != nullptr && device()->locate(address).is_on_device();
}

struct ReleaseToDevice {
  Residence where;
  void operator()(std::byte* memory) const { device()->release(where, memory); }
};

/// Pinned or device memory.
using DeviceAllocation = std::unique_ptr<std::byte, ReleaseToDevice>;

inline DeviceAllocation allocate_with_device(Residence where, Bytes size) {
  return {device()->allocate(where, size.value()), {where}};
}

class ProfiledRange {
 public:
  explicit ProfiledRange(const char* name) { device()->begin_range(name); }
  ProfiledRange(const ProfiledRange&) = delete;
  ProfiledRange& operator=(const ProfiledRange&) = delete;
  ~ProfiledRange() { device()->end_range(); }
};

/// The streams whose work comes before a call on two buffers. Without one of the user's, these are
/// the default streams of the GPUs where they lie.
template <class Visit>
void for_each_user_stream(void* stream, Residence first, Residence second, const Visit& visit) {
  if (!first.is_on_device()) std::swap(first, second);
  if (stream != nullptr || first.is_on_device())
    visit(Stream{stream, first.is_on_device() ? first.ordinal : -1});
  if (stream == nullptr && second.is_on_device() && second.ordinal != first.ordinal)
    visit(Stream{nullptr, second.ordinal});
}

inline void await_user_stream(void* stream, Residence first, Residence second = {}) {
  for_each_user_stream(stream, first, second, [](Stream each) { device()->synchronize(each); });
}

}  // namespace allfold::memory
