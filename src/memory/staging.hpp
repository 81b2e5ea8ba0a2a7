#pragma once

#include "core/buffer.hpp"
#include "memory/allocation.hpp"

namespace allfold::memory {

/// Scratch memory for up to `capacity` items in their own layout, as a user's op expects them.
/// It is right for bounds and extents of either sign. The layout must outlive it.
class Staging {
 public:
  Staging(const Layout& layout, Count capacity);

  /// How many items fit in `budget` bytes of address space; at least one.
  static Count capacity_within(const Layout& layout, Bytes budget);

  [[nodiscard]] Count capacity() const { return whole_.count; }
  [[nodiscard]] Buffer first(Count count) const;

 private:
  Allocation storage_;
  Buffer whole_;
};

}  // namespace allfold::memory
