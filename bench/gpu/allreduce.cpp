#include "allfold/allfold.hpp"
#include "checked_array.hpp"
#include "mpi/communicator_state.hpp"
#include "nccl.hpp"
#include "sections.hpp"

namespace allfold::gpu_bench {
namespace {

enum class Route : std::uint8_t { ipc, pinned_rings, staging };

Route route_taken(MPI_Comm comm) {
  const engine::DeviceNode* node = mpi::CommunicatorState::of(comm).team()->devices().node();
  if (node == nullptr) return Route::staging;
  return node->uses_ipc() ? Route::ipc : Route::pinned_rings;
}

/// Float sums from one device buffer to another. Every member function is collective.
class AllreduceTable {
 public:
  AllreduceTable(const Scale& scale, int ordinal, std::string_view where)
      : scale_{scale}, queue_{ordinal} {
    const int ranks = world_.size();
    const int sum_of_ranks = ranks * (ranks - 1) / 2;
    for (std::size_t i = 0; i < count_; ++i) {
      const int value = 1 + static_cast<int>(i % 8191);
      reinterpret_cast<float*>(send_.expected().data())[i] =
          static_cast<float>(value + world_.rank());
      reinterpret_cast<float*>(receive_.expected().data())[i] =
          static_cast<float>(value * ranks + sum_of_ranks);
    }
    send_.upload();
    print(fmt::format("\n{:<40}{:>10}{:>10}{:>10}",
                      fmt::format("Allreduce of {} KiB on {}", size_ >> 10, where), "ms",
                      "speed-up", "target"));
    baseline_ = time_baseline();
    print(fmt::format("{:<40}{:>10.3f}", "copy to the host and call MPI", 1e3 * baseline_));
  }

  /// A target of 0 is none.
  void allfold(std::string_view label, Route route, int target) {
    MPI_Comm handle = MPI_COMM_NULL;
    MPI_Comm_dup(MPI_COMM_WORLD, &handle);
    mpi::CommunicatorState::of(handle).reconfigure([&](engine::TeamOptions& options) {
      options.devices.tries_ipc = route == Route::ipc;
      if (route == Route::staging) options.devices.threshold = scale_.message_size.times(2);
    });
    const Communicator comm{handle};
    const double seconds = time(label, [&] {
      comm.allreduce(send_.on_device(), receive_.on_device(), count_, MPI_FLOAT, sum);
    });
    if (route_taken(handle) == route) {
      row(label, seconds, target);
    } else {
      print(fmt::format("{}: skipped, as this machine refuses the route", label));
    }
    MPI_Comm_free(&handle);
  }

  void nccl() {
    if (!all_agree(mpi::Ranks{MPI_COMM_WORLD}, Nccl::is_installed()))
      return print("NCCL: skipped, as libnccl.so.2 was not found");
    const Nccl peer;
    const auto run = [&] {
      peer.sum_floats(send_.on_device(), receive_.on_device(), count_);
      memory::device()->synchronize({nullptr, queue_.ordinal()});
    };
    row("NCCL", time("NCCL", run), 0);
  }

  void print(std::string_view line) const {
    if (world_.rank() == 0) fmt::print("{}\n", line);
  }

 private:
  /// Its host buffer is pinned and exists already, which is the baseline at its best.
  double time_baseline() {
    const auto host = memory::allocate_with_device({memory::MemoryKind::pinned, queue_.ordinal()},
                                                   scale_.message_size);
    return time("the baseline", [&] {
      queue_.copy(send_.on_device(), host.get(), size_);
      queue_.synchronize();
      PMPI_Allreduce(MPI_IN_PLACE, host.get(), narrow<int>(count_), MPI_FLOAT, MPI_SUM,
                     MPI_COMM_WORLD);
      queue_.copy(host.get(), receive_.on_device(), size_);
      queue_.synchronize();
    });
  }

  /// A sample is one call on the slowest rank.
  double time(std::string_view label, FunctionRef<void()> run) {
    return median_of(scale_, [&] {
      queue_.copy(send_.on_device(), receive_.on_device(), size_);  // Spoils the last result.
      queue_.synchronize();
      MPI_Barrier(MPI_COMM_WORLD);
      double seconds = seconds_of(run);
      MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
      receive_.check(label);
      return seconds;
    });
  }

  void row(std::string_view label, double seconds, int target) const {
    const double ratio = baseline_ / seconds;
    const std::string judged =
        target == 0 ? "" : fmt::format("{:>9}x{}", target, verdict(ratio, target));
    print(fmt::format("{:<40}{:>10.3f}{:>9.1f}x{}", label, 1e3 * seconds, ratio, judged));
  }

  Scale scale_;
  Communicator world_{MPI_COMM_WORLD};
  std::size_t size_ = scale_.message_size.value();
  std::size_t count_ = size_ / sizeof(float);
  memory::DeviceQueue queue_;
  CheckedArray send_{queue_, scale_.message_size, 1};
  CheckedArray receive_{queue_, scale_.message_size, 2};
  double baseline_ = 0;
};

}  // namespace

void time_allreduce(const Scale& scale) {
  AllreduceTable shared{scale, 0, "one GPU"};
  shared.allfold("IPC", Route::ipc, 20);
  shared.allfold("pinned rings", Route::pinned_rings, 0);
  shared.allfold("staging alone", Route::staging, 2);

  const Communicator world{MPI_COMM_WORLD};
  if (!all_agree(mpi::Ranks{MPI_COMM_WORLD}, count_gpus() >= world.size()))
    return shared.print("NCCL: skipped, as it needs a GPU for each rank");
  AllreduceTable apart{scale, world.rank(), "two GPUs"};
  apart.allfold("IPC", Route::ipc, 0);
  apart.allfold("pinned rings", Route::pinned_rings, 0);
  apart.allfold("staging alone", Route::staging, 0);
  apart.nccl();
}

}  // namespace allfold::gpu_bench
