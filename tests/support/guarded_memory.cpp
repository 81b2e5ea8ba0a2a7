#include "support/guarded_memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <new>

namespace allfold::testing {

GuardedMemory::GuardedMemory(std::size_t size, Flush flush) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t inner = (size + page - 1) / page * page;
  void* start = mmap(nullptr, inner + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc{};
  mapping_ = {static_cast<std::byte*>(start), inner + 2 * page};
  // QEMU refuses an empty range.
  if (inner != 0 && mprotect(&mapping_[page], inner, PROT_READ | PROT_WRITE) != 0) {
    throw std::bad_alloc{};
  }
  usable_ = mapping_.subspan(flush == Flush::with_end ? page + inner - size : page, size);
}

GuardedMemory::~GuardedMemory() { munmap(mapping_.data(), mapping_.size()); }

}  // namespace allfold::testing
