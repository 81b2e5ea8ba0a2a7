#include "fake_memory.hpp"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "allfold/error.hpp"

namespace allfold::testing {
namespace {

constexpr std::size_t guard_size = 64 << 10;

std::byte* reserve(std::size_t size) {
  void* start = mmap(nullptr, size + 2 * guard_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED)
    throw Error{ErrorCode::out_of_memory, "the fake device has no address space"};
  return static_cast<std::byte*>(start) + guard_size;
}

}  // namespace

std::byte* FakeMemory::map(int file, std::size_t size, memory::Residence where) {
  std::byte* first = reserve(size);
  if (mmap(first, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) == MAP_FAILED) {
    throw Error{ErrorCode::device, "the fake device cannot map its memory"};
  }
  set_access(regions_[first] = {{first, size}, where, file, where.is_on_device()}, false);
  return first;
}

std::byte* FakeMemory::alias(std::span<std::byte> shared, int ordinal) {
  std::byte* first = reserve(shared.size());
  // UCX, which Debian's MPICH loads, replaces mremap with one that fails here.
  if (syscall(SYS_mremap, shared.data(), std::size_t{0}, shared.size(),
              MREMAP_MAYMOVE | MREMAP_FIXED, first) == -1) {
    throw Error{ErrorCode::device, "the fake device cannot map shared memory"};
  }
  set_access(
      regions_[first] = {{first, shared.size()}, {memory::MemoryKind::pinned, ordinal}, -1, true},
      false);
  return first;
}

FakeMemory::Region FakeMemory::unmap(std::byte* first) {
  const Region region = regions_.at(first);
  regions_.erase(first);
  munmap(first - guard_size, region.bytes.size() + 2 * guard_size);
  if (region.file >= 0) close(region.file);
  return region;
}

const FakeMemory::Region* FakeMemory::find(const void* address) const {
  const auto* byte = static_cast<const std::byte*>(address);
  const auto after = regions_.upper_bound(byte);
  if (after == regions_.begin()) return nullptr;
  const Region& region = std::prev(after)->second;
  return std::less{}(byte, std::to_address(region.bytes.end())) ? &region : nullptr;
}

const FakeMemory::Region& FakeMemory::require(const std::byte* begin, const std::byte* end) const {
  const Region* region = find(begin);
  if (region == nullptr || find(end - 1) != region)
    throw Error{ErrorCode::device, "the fake device was given an address outside its allocations"};
  return *region;
}

void FakeMemory::set_access(const Region& region, bool is_open) {
  if (region.is_protected)
    mprotect(region.bytes.data(), region.bytes.size(),
             is_open ? PROT_READ | PROT_WRITE : PROT_NONE);
}

}  // namespace allfold::testing
