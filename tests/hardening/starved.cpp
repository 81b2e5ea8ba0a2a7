// starved N: an MPI program in whose last rank the drop-in's Nth allocation fails. The job must
// give right results, or end through the error handler with MPI_ERR_NO_MEM. With 0 it counts them.
#include <dlfcn.h>
#include <mpi.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <string>

namespace {

constexpr int count = 70000;

std::atomic<long> allocations{0};
long doomed = 0;
bool is_victim = false;
int ranks = 0;
alignas(64) std::array<float, count> input;
alignas(64) std::array<float, count> output;

bool must_fail() { return is_victim && ++allocations == doomed; }

bool is_in_drop_in(const void* address) {
  Dl_info place{};
  return dladdr(address, &place) != 0 && std::strstr(place.dli_fname, "liballfold") != nullptr;
}

template <class Handle>
void on_error(Handle* /*object*/, int* status, ...) {
  // The others may hear that the victim gave up, and must not end the job before it does. It
  // may need their MPI to get that far.
  for (int turn = 0, found = 0; !is_victim && turn < 20000; ++turn) {
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    usleep(1000);
  }
  int error_class = 0;
  MPI_Error_class(*status, &error_class);
  std::fprintf(stderr, "refused with %s\n",
               error_class == MPI_ERR_NO_MEM ? "MPI_ERR_NO_MEM" : "another class");
  std::fflush(stderr);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

void expect(const float* values, int length, int stride, int wanted) {
  for (int at = 0; at < length; at += stride) {
    if (values[at] == static_cast<float>(wanted)) continue;
    std::printf("wrong result: %g, not %d\n", values[at], wanted);
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  output.fill(0);
}

// NOLINTNEXTLINE(readability-non-const-parameter): MPI's signature.
void add_spaced(void* in, void* inout, int* length, MPI_Datatype* /*type*/) {
  for (int at = 0; at < 2 * *length; at += 2)
    static_cast<float*>(inout)[at] += static_cast<const float*>(in)[at];
}

void use_collectives(MPI_Comm comm, MPI_Datatype spaced, MPI_Op own_sum) {
  for (const int length : {1, count}) {
    MPI_Allreduce(input.data(), output.data(), length, MPI_FLOAT, MPI_SUM, comm);
    expect(output.data(), length, 1, ranks);
  }
  MPI_Allreduce(input.data(), output.data(), count / 2, spaced, own_sum, comm);
  expect(output.data(), count, 2, ranks);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallreduce(input.data(), output.data(), count / 2, spaced, MPI_SUM, comm, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  expect(output.data(), count, 2, ranks);
  MPI_Allgather(input.data(), 100, MPI_FLOAT, output.data(), 100, spaced, comm);
  expect(output.data(), 200 * ranks, 2, 1);
}

void use_window(MPI_Win window, float* cells, MPI_Datatype spaced) {
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Win_create_errhandler(on_error<MPI_Win>, &handler);
  MPI_Win_set_errhandler(window, handler);
  MPI_Errhandler_free(&handler);
  std::fill_n(cells, 1000, 0);
  MPI_Win_fence(0, window);
  for (int epoch = 0; epoch < 2; ++epoch) {
    for (int target = 0; target < ranks; ++target) {
      MPI_Accumulate(input.data(), 500, MPI_FLOAT, target, 0, 500, spaced, MPI_SUM, window);
      MPI_Accumulate(input.data(), 8, MPI_SHORT_INT, target, 1000, 8, MPI_SHORT_INT, MPI_MINLOC,
                     window);
    }
    MPI_Win_fence(0, window);
  }
  expect(cells, 1000, 2, 2 * ranks);
  MPI_Win_free(&window);
}

}  // namespace

void* operator new(std::size_t size) {
  void* memory = must_fail() ? nullptr : std::malloc(size);
  if (memory == nullptr) throw std::bad_alloc{};
  return memory;
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" int posix_memalign(void** memory, std::size_t alignment, std::size_t size) noexcept {
  if (is_victim && is_in_drop_in(__builtin_return_address(0)) && must_fail()) return ENOMEM;
  *memory = std::aligned_alloc(alignment, size);
  return *memory != nullptr ? 0 : ENOMEM;
}

/// With STARVED_OF_MEMFD, the drop-in has to turn to /dev/shm.
extern "C" int memfd_create(const char* name, unsigned flags) noexcept {
  errno = ENOSYS;
  if (std::getenv("STARVED_OF_MEMFD") != nullptr) return -1;
  return static_cast<int>(syscall(SYS_memfd_create, name, flags));
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  doomed = argc == 2 ? std::stol(argv[1]) : 0;
  const MPI_Comm world = MPI_COMM_WORLD;
  int rank = 0;
  MPI_Comm_rank(world, &rank);
  MPI_Comm_size(world, &ranks);
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Comm_create_errhandler(on_error<MPI_Comm>, &handler);
  MPI_Comm_set_errhandler(world, handler);
  MPI_Datatype spaced = MPI_DATATYPE_NULL;
  MPI_Type_create_resized(MPI_FLOAT, 0, 2 * sizeof(float), &spaced);
  MPI_Type_commit(&spaced);
  MPI_Op own_sum = MPI_OP_NULL;
  MPI_Op_create(add_spaced, 1, &own_sum);
  input.fill(1);

  // A launcher may drop what a rank prints just before an abort.
  if (rank == ranks - 1 && doomed != 0 && std::freopen("victim.log", "w", stderr) == nullptr)
    return 1;
  is_victim = rank == ranks - 1;
  use_collectives(world, spaced, own_sum);
  MPI_Comm young = MPI_COMM_NULL;
  MPI_Comm_dup(world, &young);
  use_collectives(young, spaced, own_sum);
  MPI_Comm_free(&young);
  alignas(64) static std::array<float, 1024> own_cells;
  float* cells = own_cells.data();
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_create(cells, sizeof own_cells, sizeof(float), MPI_INFO_NULL, world, &window);
  use_window(window, cells, spaced);
  MPI_Win_allocate(sizeof own_cells, sizeof(float), MPI_INFO_NULL, world, &cells, &window);
  use_window(window, cells, spaced);
  MPI_Op_free(&own_sum);
  MPI_Type_free(&spaced);
  if (is_victim) std::printf("right results after %ld allocations\n", allocations.load());
  is_victim = false;
  MPI_Errhandler_free(&handler);
  // Open MPI 4's launcher may hang or crash if the victim aborts while a rank is in MPI_Finalize.
  MPI_Barrier(world);
  return MPI_Finalize();
}
