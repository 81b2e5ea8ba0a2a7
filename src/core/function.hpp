#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace allfold {

/// The MPI functions that the drop-in replaces. A large-count or Fortran form counts as its C form.
enum class Function : std::uint8_t {
  allreduce,
  reduce_local,
};

/// One name for each `Function`, in its order.
inline constexpr auto function_names = std::to_array<std::string_view>({
    "MPI_Allreduce",
    "MPI_Reduce_local",
});

constexpr std::string_view name_of(Function function) {
  return function_names[static_cast<std::size_t>(function)];
}

}  // namespace allfold
