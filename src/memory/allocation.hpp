#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "core/sizes.hpp"

namespace allfold::memory {

inline constexpr std::size_t cache_line = 64;

constexpr std::size_t whole_cache_lines(std::size_t bytes) {
  return (Bytes{bytes} + Bytes{cache_line - 1}).value() / cache_line * cache_line;
}

/// Asks for huge pages where whole ones fit, which makes the first touch several times as fast.
void prefer_huge_pages(std::span<std::byte> memory);

/// Uninitialised host memory that starts on a cache line.
class Allocation {
 public:
  Allocation() = default;
  /// Throws `out_of_memory`.
  explicit Allocation(Bytes size);

  [[nodiscard]] std::byte* data() const { return memory_.get(); }
  [[nodiscard]] std::size_t size() const { return memory_ ? memory_.get_deleter().size : 0; }
  [[nodiscard]] std::span<std::byte> bytes() const { return {data(), size()}; }

  /// At least `size` bytes. The content is lost if the allocation has to grow.
  std::byte* at_least(Bytes size) {
    if (size.value() > this->size()) *this = Allocation{size};
    return data();
  }

 private:
  struct Release {
    std::size_t size;
    void operator()(std::byte* memory) const;
  };

  std::unique_ptr<std::byte, Release> memory_;
};

}  // namespace allfold::memory
