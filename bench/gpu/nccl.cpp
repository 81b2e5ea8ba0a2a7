#include "nccl.hpp"

#include <dlfcn.h>
#include <mpi.h>

#include <array>

#include "core/error.hpp"

namespace allfold::gpu_bench {
namespace {

void* driver_library() { return dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD); }

void* nccl_library() {
  static void* const library = dlopen("libnccl.so.2", RTLD_LAZY);
  return library;
}

/// The arguments must have the function's own types. Both libraries give 0 for success.
template <class... Arguments>
void call(void* library, const char* name, Arguments... arguments) {
  const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name));
  if (function == nullptr) fail(ErrorCode::device, "{} is missing", name);
  if (const int status = function(arguments...); status != 0)
    fail(ErrorCode::device, "{} failed with status {}", name, status);
}

}  // namespace

int count_gpus() {
  int count = 0;
  if (void* driver = driver_library()) {
    call(driver, "cuInit", 0U);
    call(driver, "cuDeviceGetCount", &count);
  }
  return count;
}

bool Nccl::is_installed() { return nccl_library() != nullptr; }

Nccl::Nccl() {
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);

  // NCCL takes the thread's current GPU, which Allfold never sets.
  int gpu = 0;
  void* context = nullptr;
  call(driver_library(), "cuDeviceGet", &gpu, rank);
  call(driver_library(), "cuDevicePrimaryCtxRetain", &context, gpu);
  call(driver_library(), "cuCtxSetCurrent", context);

  std::array<char, 128> id{};
  if (rank == 0) call(nccl_library(), "ncclGetUniqueId", &id);
  MPI_Bcast(id.data(), id.size(), MPI_CHAR, 0, MPI_COMM_WORLD);
  call(nccl_library(), "ncclCommInitRank", &comm_, ranks, id, rank);
}

Nccl::~Nccl() { reinterpret_cast<int (*)(void*)>(dlsym(nccl_library(), "ncclCommDestroy"))(comm_); }

void Nccl::sum_floats(const void* send, void* receive, std::size_t count) const {
  constexpr int nccl_float32 = 7;
  constexpr int nccl_sum = 0;
  void* const default_stream = nullptr;
  call(nccl_library(), "ncclAllReduce", send, receive, count, nccl_float32, nccl_sum, comm_,
       default_stream);
}

}  // namespace allfold::gpu_bench
