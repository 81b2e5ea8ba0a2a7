#pragma once

#include <bit>

#include "memory/device/job.hpp"

namespace allfold::cuda {

using Strip = memory::DeviceJob::Strip;
using Operand = memory::DeviceJob::Operand;

/// One thread's place in a grid-stride loop.
struct Thread {
  std::uint64_t index;
  std::uint64_t count;
};

/// The widest load and store.
inline constexpr std::size_t widest = 16;

/// `count` values that move as one.
template <class T, std::size_t count>
struct alignas(sizeof(T) * count) [[gnu::may_alias]] Wide {
  T values[count];
};

// Unaligned bytes are volatile, or nvcc merges both branches into the slower one.
template <class T>
__device__ __forceinline__ T load(const std::byte* from, bool is_aligned) {
  if (is_aligned) return reinterpret_cast<const Wide<T, 1>*>(from)->values[0];
  T value;
  for (std::size_t at = 0; at < sizeof value; ++at)
    reinterpret_cast<std::byte*>(&value)[at] = static_cast<const volatile std::byte*>(from)[at];
  return value;
}

template <class T>
__device__ __forceinline__ void store(T value, std::byte* to, bool is_aligned) {
  if (is_aligned) {
    *reinterpret_cast<Wide<T, 1>*>(to) = {value};
  } else {
    for (std::size_t at = 0; at < sizeof value; ++at)
      static_cast<volatile std::byte*>(to)[at] = reinterpret_cast<const std::byte*>(&value)[at];
  }
}

template <class T>
__device__ bool is_aligned(const std::byte* address) {
  return reinterpret_cast<std::uintptr_t>(address) % sizeof(T) == 0;
}

/// At any address. A stream's parts are often aligned to 4 bytes, and no more.
template <class T>
__device__ T get(const std::byte* from) {
  if constexpr (sizeof(T) == 8) {
    if (!is_aligned<T>(from))
      return std::bit_cast<T>(std::uint64_t{get<std::uint32_t>(from + 4)} << 32 |
                              get<std::uint32_t>(from));
  }
  return load<T>(from, is_aligned<T>(from));
}

template <class T>
__device__ void put(T value, std::byte* to) {
  if constexpr (sizeof(T) == 8) {
    if (!is_aligned<T>(to)) {
      const auto bits = std::bit_cast<std::uint64_t>(value);
      put(static_cast<std::uint32_t>(bits), to);
      return put(static_cast<std::uint32_t>(bits >> 32), to + 4);
    }
  }
  store(value, to, is_aligned<T>(to));
}

/// Has a low bit set if the start of any of the operand's blocks has.
__device__ __forceinline__ std::uint64_t address_bits(Operand operand, std::uint64_t blocks) {
  return reinterpret_cast<std::uintptr_t>(operand.first) |
         (blocks > 1 ? static_cast<std::uint64_t>(operand.stride) : 0);
}

__device__ __forceinline__ std::byte* address(Operand operand, std::uint64_t block,
                                              std::uint64_t offset) {
  return operand.first + static_cast<std::int64_t>(block) * operand.stride +
         static_cast<std::int64_t>(offset);
}

/// Calls `visit(block, index)` for this thread's share of `blocks` times `length` places.
/// Neighbouring threads get neighbouring places, and the loop divides nothing.
template <class Visit>
__device__ __forceinline__ void for_each_place(std::uint64_t blocks, std::uint64_t length,
                                               Thread thread, Visit visit) {
  if (length == 0) return;
  if (blocks == 1) {
    for (std::uint64_t index = thread.index; index < length; index += thread.count) visit(0, index);
    return;
  }
  const std::uint64_t block_step = thread.count / length;
  const std::uint64_t index_step = thread.count % length;
  std::uint64_t index = thread.index % length;
  for (std::uint64_t block = thread.index / length; block < blocks; block += block_step) {
    visit(block, index);
    index += index_step;
    if (index >= length) {
      index -= length;
      ++block;
    }
  }
}

}  // namespace allfold::cuda
