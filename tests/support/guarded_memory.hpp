#pragma once

#include <cstddef>
#include <span>

namespace allfold::testing {

/// Memory between two inaccessible pages, flush with one of them, so that a stray read crashes too.
class GuardedMemory {
 public:
  enum class Flush : bool { with_start, with_end };

  explicit GuardedMemory(std::size_t size, Flush flush = Flush::with_end);
  GuardedMemory(const GuardedMemory&) = delete;
  GuardedMemory& operator=(const GuardedMemory&) = delete;
  ~GuardedMemory();

  [[nodiscard]] std::span<std::byte> bytes() const { return usable_; }

 private:
  std::span<std::byte> mapping_;
  std::span<std::byte> usable_;
};

}  // namespace allfold::testing
