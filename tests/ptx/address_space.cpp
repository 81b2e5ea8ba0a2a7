#include "address_space.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "program.hpp"

namespace allfold::ptx {
namespace {

constexpr std::size_t guard_size = 64 << 10;
constexpr std::size_t largest_with_rubbish = 2 << 20;

std::byte* checked(void* mapped) {
  if (mapped == MAP_FAILED) throw Fault{"the stand-in GPU cannot map its memory"};
  return static_cast<std::byte*>(mapped);
}

std::byte* reserve(std::size_t size) {
  return checked(
             mmap(nullptr, size + 2 * guard_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) +
         guard_size;
}

}  // namespace

const AddressSpace::Region& AddressSpace::allocate(Kind kind, std::size_t size) {
  const int file = memfd_create("stand-in-gpu", MFD_CLOEXEC);
  if (ftruncate(file, static_cast<off_t>(size)) != 0) throw Fault{"the stand-in GPU has no memory"};
  const Region& region = map(file, kind, size);
  if (size <= largest_with_rubbish) std::memset(region.contents, 0xa5, size);
  return region;
}

const AddressSpace::Region& AddressSpace::map(int file, Kind kind, std::size_t size) {
  std::byte* first = reserve(size);
  // Managed memory is hidden too, as Allfold must not make its pages migrate.
  const bool is_open = kind == Kind::pinned;
  std::byte* contents = checked(mmap(is_open ? first : nullptr, size, PROT_READ | PROT_WRITE,
                                     MAP_SHARED | (is_open ? MAP_FIXED : 0), file, 0));
  return regions_[address_of(first)] = {address_of(first), size, kind, contents, file};
}

const AddressSpace::Region& AddressSpace::alias(std::span<std::byte> memory) {
  const std::uint64_t address = address_of(reserve(memory.size()));
  return regions_[address] = {address, memory.size(), Kind::pinned, memory.data(), -1};
}

AddressSpace::Region AddressSpace::remove(std::uint64_t address) {
  const auto removed = regions_.extract(address);
  if (removed.empty()) throw Fault{fmt::format("{:#x} is freed, but is no allocation", address)};
  const Region& region = removed.mapped();
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  munmap(reinterpret_cast<void*>(address - guard_size), region.size + 2 * guard_size);
  if (region.kind != Kind::pinned) munmap(region.contents, region.size);
  if (region.file >= 0) close(region.file);
  return region;
}

const AddressSpace::Region* AddressSpace::find(std::uint64_t address) const {
  const auto after = regions_.upper_bound(address);
  if (after == regions_.begin()) return nullptr;
  const Region& region = std::prev(after)->second;
  return region.holds(address, 1) ? &region : nullptr;
}

const AddressSpace::Region& AddressSpace::require(std::uint64_t address, std::size_t size) const {
  const Region* region = find(address);
  if (region == nullptr || !region->holds(address, size))
    throw Fault{fmt::format("{} bytes at {:#x} are outside any allocation", size, address)};
  return *region;
}

}  // namespace allfold::ptx
