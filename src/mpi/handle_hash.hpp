#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace allfold::mpi {

/// An MPI handle is a pointer or an int.
template <class Handle>
std::uint64_t handle_bits(Handle handle) {
  if constexpr (std::is_pointer_v<Handle>) {
    return reinterpret_cast<std::uintptr_t>(handle);
  } else {
    return static_cast<std::uint32_t>(handle);
  }
}

/// An index below `2^Bits`.
template <int Bits, class Handle>
std::size_t hash_handle(Handle handle) {
  return handle_bits(handle) * 0x9e3779b97f4a7c15U >> (64 - Bits);
}

}  // namespace allfold::mpi
