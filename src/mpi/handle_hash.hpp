#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace allfold::mpi {

/// An index below `2^Bits` for an MPI handle, which is a pointer or an int.
template <int Bits, class Handle>
std::size_t hash_handle(Handle handle) {
  std::uint64_t key = 0;
  if constexpr (std::is_pointer_v<Handle>) {
    key = reinterpret_cast<std::uintptr_t>(handle);
  } else {
    key = static_cast<std::uint32_t>(handle);
  }
  return key * 0x9e3779b97f4a7c15U >> (64 - Bits);
}

}  // namespace allfold::mpi
