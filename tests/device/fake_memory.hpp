#pragma once

#include <map>

#include "memory/device/device.hpp"

namespace allfold::testing {

/// The fake's address space. Every region lies between guard pages, and all but pinned memory is
/// inaccessible unless it is opened for a copy or a launch.
class FakeMemory {
 public:
  struct Region {
    std::span<std::byte> bytes;
    memory::Residence where;
    int file;
    bool is_protected;
  };

  /// Maps `file`, and takes it over.
  std::byte* map(int file, std::size_t size, memory::Residence where);
  /// Maps shared memory a second time, as a device would.
  std::byte* alias(std::span<std::byte> shared, int ordinal);
  Region unmap(std::byte* first);

  [[nodiscard]] const Region* find(const void* address) const;
  /// Throws `device` unless one region holds all of the range.
  [[nodiscard]] const Region& require(const std::byte* begin, const std::byte* end) const;
  static void set_access(const Region& region, bool is_open);

 private:
  std::map<const std::byte*, Region> regions_;
};

}  // namespace allfold::testing
