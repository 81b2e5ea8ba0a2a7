// One rank runs out of memory at each point of a window's set-up in turn.
#include <cstdlib>
#include <new>

#include "program.hpp"

namespace {

/// Negative while memory is plentiful.
constinit thread_local int allocations_left = -1;

void* allocate(std::size_t size, std::align_val_t alignment) noexcept {
  if (allocations_left == 0) return nullptr;
  if (allocations_left > 0) --allocations_left;
  void* memory = nullptr;
  return posix_memalign(&memory, static_cast<std::size_t>(alignment), size) == 0 ? memory : nullptr;
}

constexpr std::align_val_t usual_alignment{alignof(std::max_align_t)};

}  // namespace

void* operator new(std::size_t size, std::align_val_t alignment) {
  void* memory = allocate(size, alignment);
  if (memory == nullptr) throw std::bad_alloc{};
  return memory;
}
void* operator new(std::size_t size) { return operator new(size, usual_alignment); }
void* operator new(std::size_t size, std::align_val_t alignment,
                   const std::nothrow_t& /*tag*/) noexcept {
  return allocate(size, alignment);
}
void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return allocate(size, usual_alignment);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/, std::align_val_t /*alignment*/) noexcept {
  std::free(memory);
}

namespace window_program {

void starved_set_up() {
  for (const int flavor : {MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_ALLOCATE}) {
    for (int granted = 0, was_enough = 0; was_enough == 0; ++granted) {
      alignas(16) short own = 0;
      short* cell = &own;
      MPI_Win win = MPI_WIN_NULL;
      // What Allfold keeps for a communicator is part of the set-up.
      MPI_Comm comm = MPI_COMM_NULL;
      MPI_Comm_dup(MPI_COMM_WORLD, &comm);
      const int starved = granted % ranks;
      if (rank == starved) allocations_left = granted / ranks;
      if (flavor == MPI_WIN_FLAVOR_CREATE) {
        MPI_Win_create(cell, sizeof own, 1, MPI_INFO_NULL, comm, &win);
      } else {
        MPI_Win_allocate(sizeof own, 1, MPI_INFO_NULL, comm, static_cast<void*>(&cell), &win);
      }
      was_enough = allocations_left != 0 ? 1 : 0;
      allocations_left = -1;
      PMPI_Bcast(&was_enough, 1, MPI_INT, starved, comm);
      *cell = 0;
      check_sum(win, *cell);
      MPI_Win_free(&win);
      MPI_Comm_free(&comm);
    }
  }
}

}  // namespace window_program
