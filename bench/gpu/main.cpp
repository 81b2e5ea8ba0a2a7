// Times the device's kernels and collectives, and checks their results. See docs/gpu.md.
#include <mpi.h>

#include <cstdio>
#include <string_view>

#include "allfold/communicator.hpp"
#include "core/error.hpp"
#include "memory/device/device.hpp"
#include "sections.hpp"

namespace allfold::gpu_bench {
namespace {

constexpr Scale full_scale{Bytes{256 << 20}, Bytes{64 << 20}, 11, false};
constexpr Scale smoke_scale{Bytes{16 << 10}, Bytes{512 << 10}, 1, true};

/// Gives whether all targets were met.
bool run_sections(std::span<char*> arguments) {
  const Communicator world{MPI_COMM_WORLD};
  const bool is_smoke = arguments.size() == 1 && arguments[0] == std::string_view{"--smoke"};
  if (world.size() != 2 || (!arguments.empty() && !is_smoke))
    throw std::invalid_argument{"usage: mpiexec -n 2 gpu_bench [--smoke]"};
  if (memory::device() == nullptr || !memory::device()->has_module())
    fail(ErrorCode::device, "there is no GPU driver, or no liballfold_cuda.so");
  const Scale& scale = is_smoke ? smoke_scale : full_scale;
  if (world.rank() == 0) {
    if (is_smoke)
      fmt::print("A smoke test: the results are checked, and the figures mean nothing.\n");
    time_kernels(scale);
    time_codec(scale);
    time_graph(scale);
  }
  MPI_Barrier(MPI_COMM_WORLD);  // Keeps the other rank off the GPU until here.
  time_allreduce(scale);
  return is_smoke || world.rank() != 0 || missed_targets == 0;
}

}  // namespace
}  // namespace allfold::gpu_bench

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);  // The rows so far survive an abort.
  constexpr int missed_a_target = 3;
  bool has_met_all = false;
  try {
    has_met_all = allfold::gpu_bench::run_sections(std::span{argv, argv + argc}.subspan(1));
  } catch (const std::exception& error) {
    fmt::print(stderr, "gpu_bench: {}\n", error.what());
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  MPI_Finalize();
  return has_met_all ? 0 : missed_a_target;
}
