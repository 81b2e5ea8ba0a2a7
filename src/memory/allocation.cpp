#include "memory/allocation.hpp"

#include <sys/mman.h>

#include <cstdlib>

namespace allfold::memory {
namespace {

/// From here on only address space is reserved: a type built on MPI_BOTTOM may span terabytes
/// between the heap and the stack, and touch two pages.
constexpr std::size_t sparse_from = std::size_t{1} << 28;

}  // namespace

void prefer_huge_pages(std::span<std::byte> memory) {
  constexpr std::size_t huge_page = std::size_t{2} << 20;
  void* start = memory.data();
  std::size_t size = memory.size();
  if (std::align(huge_page, huge_page, start, size) == nullptr) return;
  madvise(start, size / huge_page * huge_page, MADV_HUGEPAGE);
}

Allocation::Allocation(Bytes size) {
  if (size.is_zero()) return;
  void* memory = nullptr;
  if (size.value() >= sparse_from) {
    memory = mmap(nullptr, size.value(), PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  } else if (posix_memalign(&memory, cache_line, size.value()) != 0) {
    memory = MAP_FAILED;
  }
  if (memory == MAP_FAILED) {
    fail(ErrorCode::out_of_memory, "cannot allocate {} bytes of scratch memory", size.value());
  }
  memory_ = {static_cast<std::byte*>(memory), Release{size.value()}};
}

void Allocation::Release::operator()(std::byte* memory) const {
  if (size >= sparse_from) {
    munmap(memory, size);
  } else {
    std::free(memory);
  }
}

}  // namespace allfold::memory
