#pragma once

#include <mpi.h>

#include <cstdint>

#include "core/buffer.hpp"
#include "memory/device/resources.hpp"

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
  return reinterpret_cast<std::uintptr_t>(array) - first_page < address_space.value();
}

/// Whether two arrays of so many bytes are in host memory and pass `require_separate`, as far as a
/// few instructions can tell. The address of an empty one is not looked at. No span exceeds
/// `address_space`.
[[gnu::always_inline]] inline bool are_plain_host_arrays(const void* first, std::size_t first_span,
                                                         const void* second,
                                                         std::size_t second_span) {
  const auto is_valid = [](const void* array) {
    return is_plainly_valid(array) && !memory::is_on_device(array);
  };
  const auto one = reinterpret_cast<std::uintptr_t>(first);
  const auto other = reinterpret_cast<std::uintptr_t>(second);
  if (first_span == 0) return second_span == 0 || is_valid(second);
  return is_valid(first) &&
         (second_span == 0 ||
          (is_valid(second) && (one + first_span <= other || other + second_span <= one)));
}

/// Checks both buffers, and that they share no byte.
inline void require_separate(const char* input_name, const ConstBuffer& input,
                             const char* output_name, const ConstBuffer& output) {
  const Addresses read = require_buffer(input_name, input);
  const Addresses written = require_buffer(output_name, output);
  if (read.begin < written.end && written.begin < read.end) require_no_shared_byte(input, output);
}

}  // namespace allfold::mpi
