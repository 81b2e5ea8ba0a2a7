#pragma once

#include <mpi.h>

#include <cstdint>

#include "core/buffer.hpp"

namespace allfold::mpi {

/// No object lies below this address.
inline constexpr std::uintptr_t first_page = 4096;
/// No processor has more.
inline constexpr Bytes address_space{std::size_t{1} << 57};

/// Where a buffer's bytes lie in the address space.
struct Addresses {
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;
};

[[noreturn]] void refuse_buffer(const char* name, const ConstBuffer& buffer);
void require_no_shared_byte(const ConstBuffer& input, const ConstBuffer& output);

/// Throws unless the buffer can exist: it is not null, and its size does not overflow.
/// A null base is right for a type of absolute addresses, and for no data at all.
inline Addresses require_buffer(const char* name, const ConstBuffer& buffer) {
  if (buffer.size().is_zero()) return {};
  const Footprint footprint = buffer.layout->footprint(buffer.count);
  const auto begin = reinterpret_cast<std::uintptr_t>(displace(buffer.base, footprint.begin));
  const std::size_t span = footprint.size().value();
  if (buffer.base == MPI_IN_PLACE || span > address_space.value() || begin < first_page ||
      (buffer.base == nullptr && footprint.begin < Offset{})) {
    refuse_buffer(name, buffer);
  }
  return {begin, begin + span};
}

inline bool is_plainly_valid(const void* array) {
  const auto address = reinterpret_cast<std::uintptr_t>(array);
  return address >= first_page && address < address_space.value();
}

/// Whether two arrays of `count` elements pass `require_separate`, as far as a few instructions can
/// tell. No array of a count that fits an `int` is long enough to overflow.
inline bool are_plainly_separate(const void* first, const void* second, Count count,
                                 Element element) {
  const auto one = reinterpret_cast<std::uintptr_t>(first);
  const auto other = reinterpret_cast<std::uintptr_t>(second);
  const std::uintptr_t low = one < other ? one : other;
  const std::uintptr_t high = one < other ? other : one;
  return std::in_range<int>(count.value()) && low >= first_page && high < address_space.value() &&
         high - low >= count.value() * static_cast<std::size_t>(extent_of(element).value());
}

/// Checks both buffers, and that they share no byte.
inline void require_separate(const char* input_name, const ConstBuffer& input,
                             const char* output_name, const ConstBuffer& output) {
  const Addresses read = require_buffer(input_name, input);
  const Addresses written = require_buffer(output_name, output);
  if (read.begin < written.end && written.begin < read.end) require_no_shared_byte(input, output);
}

}  // namespace allfold::mpi
