#pragma once

#include <cstddef>
#include <limits>
#include <new>

#include "allfold/export.hpp"

namespace allfold {
namespace detail {

/// Aligned to 64 bytes. Throws `std::bad_alloc`.
ALLFOLD_API void* allocate_buffer(std::size_t size);
ALLFOLD_API void free_buffer(void* memory) noexcept;

}  // namespace detail

/// Gives memory that the other ranks of this node can map, so that long collectives work straight
/// on it. It needs no MPI call, and involves no other rank.
template <class T>
struct SharedAllocator {
  static_assert(alignof(T) <= 64);
  using value_type = T;  // NOLINT(readability-identifier-naming)

  SharedAllocator() = default;
  template <class Other>
  SharedAllocator(const SharedAllocator<Other>& /*other*/) noexcept {}

  [[nodiscard]] T* allocate(std::size_t count) {
    if (count > std::numeric_limits<std::ptrdiff_t>::max() / sizeof(T))
      throw std::bad_array_new_length{};
    return static_cast<T*>(detail::allocate_buffer(count * sizeof(T)));
  }
  void deallocate(T* memory, std::size_t /*count*/) noexcept { detail::free_buffer(memory); }

  friend bool operator==(SharedAllocator /*left*/, SharedAllocator /*right*/) { return true; }
};

}  // namespace allfold
