// Plain MPI calls on device memory. These run under `allfold run` only.
#include <mpi.h>

#include "device_twin.hpp"

// Debian's MPIs are not CUDA-aware, so one rank can pretend that its own is.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] int MPIX_Query_cuda_support() {
  allfold::memory::device();  // The drop-in's own search would find the real module first.
  int rank = 0;
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const char* chosen = std::getenv("TEST_CUDA_AWARE_RANK");
  return chosen != nullptr && chosen == std::to_string(rank) ? 1 : 0;
}

namespace allfold::testing {
namespace {

using Ints = std::vector<int>;

class DeviceDropIn : public OnDevice {
 protected:
  DeviceDropIn() {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  }

  int rank = 0;
  int ranks = 0;
};

TEST_F(DeviceDropIn, ReductionsWorkOnOldAndYoungCommunicators) {
  MPI_Comm young = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &young);
  for (const MPI_Comm comm : {MPI_COMM_WORLD, young}) {
    DeviceVector<int> in{{1, 2}};
    DeviceVector<int> out{{0, 0}};
    MPI_Allreduce(in.data(), out.data(), 2, MPI_INT, MPI_SUM, comm);
    MPI_Reduce_local(in.data(), out.data(), 2, MPI_INT, MPI_SUM);
    EXPECT_EQ(out.read(), (Ints{ranks + 1, 2 * ranks + 2}));
    // Only one rank's result is on the device.
    Ints host(2);
    MPI_Request request = MPI_REQUEST_NULL;
    const Ints ones{1, 1};
    MPI_Iscan(ones.data(), rank == 1 ? out.data() : host.data(), 2, MPI_INT, MPI_SUM, comm,
              &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT_EQ(rank == 1 ? out.read() : host, Ints(2, rank + 1));
  }
  MPI_Comm_free(&young);
}

using CudaAwareMpi = DeviceDropIn;

// The report must show that all ranks forwarded the bcast, and served the allreduce.
TEST_F(CudaAwareMpi, KeepsItsMovers) {
  Ints host(100'000, rank);
  DeviceVector device{host};
  MPI_Bcast(rank == 1 ? host.data() : device.data(), 100'000, MPI_INT, 2, MPI_COMM_WORLD);
  EXPECT_EQ(rank == 1 ? host : device.read(), Ints(100'000, 2));
  MPI_Allreduce(MPI_IN_PLACE, device.data(), 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
  EXPECT_EQ(device.read()[0], 1);
}

TEST_F(DeviceDropIn, AnIntercommunicatorIsStaged) {
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm across = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank == 0 ? 0 : 1, 0, &half);
  MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, rank == 0 ? 1 : 0, 0, &across);
  const int root = rank == 0 ? MPI_ROOT : 0;
  DeviceVector<int> own{{rank + 5}};
  DeviceVector all{Ints(ranks - 1)};
  MPI_Gather(own.data(), 1, MPI_INT, all.data(), 1, MPI_INT, root, across);
  EXPECT_EQ(all.read().back(), rank == 0 ? ranks + 4 : 0);
  MPI_Bcast(own.data(), 1, MPI_INT, root, across);
  MPI_Allreduce(own.data(), all.data(), 1, MPI_INT, MPI_SUM, across);
  EXPECT_EQ(all.read().front(), rank == 0 ? 5 * (ranks - 1) : 5);
  MPI_Comm_free(&across);
  MPI_Comm_free(&half);
}

}  // namespace
}  // namespace allfold::testing
