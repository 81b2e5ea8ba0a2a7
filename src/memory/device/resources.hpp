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

/// Waits for the work that the user has put on `stream`. A null one is the default stream of the
/// GPU where the data lies, if it lies on one.
inline void await_user_stream(void* stream, Residence where) {
  if (stream != nullptr || where.is_on_device())
    device()->synchronize({stream, where.is_on_device() ? where.ordinal : -1});
}

}  // namespace allfold::memory
