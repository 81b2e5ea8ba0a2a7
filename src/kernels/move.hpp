#pragma once

#include <cstring>

#include "kernels/kernel_set.hpp"

namespace allfold::kernels {

/// `count` plain arrays of `length` elements each.
struct BlockShape {
  Element element;
  std::size_t count;
  std::size_t length;
};

/// Where blocks lie. Pairs in packed blocks have no padding.
template <class Byte>
struct Blocks : Strided<Byte> {
  bool is_packed = false;
};

/// Between these sizes glibc copies with `rep movsb`, which some processors run at a quarter of
/// their speed unless both arrays are aligned alike. Longer copies it rightly streams past the
/// cache.
inline constexpr std::size_t shortest_own_copy = 2 << 10;
inline constexpr std::size_t longest_own_copy = 4 << 20;

void move_many_bytes(const std::byte* from, std::byte* to, std::size_t size);

/// `memcpy`, without the call where the call would cost more than the copy.
inline void move_bytes(const std::byte* from, std::byte* to, std::size_t size) {
  if (size >= 8 && size <= 16) {
    std::memcpy(to, from, 8);
    std::memcpy(to + size - 8, from + size - 8, 8);
  } else if (size >= shortest_own_copy) {
    move_many_bytes(from, to, size);
  } else if (size != 0) {
    std::memcpy(to, from, size);
  }
}

/// Copies the members of each element, and stores to nothing else.
void move_blocks(const BlockShape& shape, Blocks<const std::byte> from, Blocks<std::byte> to);

/// Sets the plain copy, and replace and no_op for every element.
void add_copy_kernels(KernelSet& kernels);

}  // namespace allfold::kernels
