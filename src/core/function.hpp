#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace allfold {

// clang-format off
/// The MPI functions that the drop-in replaces. A large-count or Fortran form counts as its C form.
/// The collectives come three times in one order: blocking, nonblocking and persistent.
enum class Function : std::uint8_t {
  allreduce, reduce, reduce_scatter, reduce_scatter_block, scan, exscan, bcast, gather, gatherv,
  scatter, scatterv, allgather, allgatherv, alltoall, alltoallv, barrier,

  iallreduce, ireduce, ireduce_scatter, ireduce_scatter_block, iscan, iexscan, ibcast, igather,
  igatherv, iscatter, iscatterv, iallgather, iallgatherv, ialltoall, ialltoallv, ibarrier,

  allreduce_init, reduce_init, reduce_scatter_init, reduce_scatter_block_init, scan_init,
  exscan_init, bcast_init, gather_init, gatherv_init, scatter_init, scatterv_init, allgather_init,
  allgatherv_init, alltoall_init, alltoallv_init, barrier_init,

  reduce_local, accumulate, get_accumulate, fetch_and_op, compare_and_swap, raccumulate,
  rget_accumulate,
};

/// One name for each `Function`, in its order.
inline constexpr auto function_names = std::to_array<std::string_view>({
  "MPI_Allreduce", "MPI_Reduce", "MPI_Reduce_scatter", "MPI_Reduce_scatter_block", "MPI_Scan",
  "MPI_Exscan", "MPI_Bcast", "MPI_Gather", "MPI_Gatherv", "MPI_Scatter", "MPI_Scatterv",
  "MPI_Allgather", "MPI_Allgatherv", "MPI_Alltoall", "MPI_Alltoallv", "MPI_Barrier",

  "MPI_Iallreduce", "MPI_Ireduce", "MPI_Ireduce_scatter", "MPI_Ireduce_scatter_block", "MPI_Iscan",
  "MPI_Iexscan", "MPI_Ibcast", "MPI_Igather", "MPI_Igatherv", "MPI_Iscatter", "MPI_Iscatterv",
  "MPI_Iallgather", "MPI_Iallgatherv", "MPI_Ialltoall", "MPI_Ialltoallv", "MPI_Ibarrier",

  "MPI_Allreduce_init", "MPI_Reduce_init", "MPI_Reduce_scatter_init",
  "MPI_Reduce_scatter_block_init", "MPI_Scan_init", "MPI_Exscan_init", "MPI_Bcast_init",
  "MPI_Gather_init", "MPI_Gatherv_init", "MPI_Scatter_init", "MPI_Scatterv_init",
  "MPI_Allgather_init", "MPI_Allgatherv_init", "MPI_Alltoall_init", "MPI_Alltoallv_init",
  "MPI_Barrier_init",

  "MPI_Reduce_local", "MPI_Accumulate", "MPI_Get_accumulate", "MPI_Fetch_and_op",
  "MPI_Compare_and_swap", "MPI_Raccumulate", "MPI_Rget_accumulate",
});
// clang-format on
static_assert(function_names.size() == static_cast<std::size_t>(Function::rget_accumulate) + 1);

constexpr std::string_view name_of(Function function) {
  return function_names[static_cast<std::size_t>(function)];
}

}  // namespace allfold
