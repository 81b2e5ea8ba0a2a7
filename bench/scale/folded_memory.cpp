#include "folded_memory.hpp"

#include <mpi.h>

#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <new>
#include <span>

namespace scale {
namespace {

/// Arrays of counts and requests, whose content matters, are smaller.
constexpr std::size_t smallest_folded = 64 << 10;
/// Buffers start at different places, or a collective could take two of them for a call in place.
constexpr std::size_t starts = 4096;
constexpr std::size_t start_distance = 64;

std::span<std::byte> arena;
std::size_t next_start = 0;

void* take_folded(std::size_t size) {
  if (size < smallest_folded || size + starts * start_distance > arena.size()) return nullptr;
  next_start = (next_start + 1) % starts;
  return &arena[next_start * start_distance];
}

bool is_folded(const void* memory) {
  return reinterpret_cast<std::uintptr_t>(memory) - reinterpret_cast<std::uintptr_t>(arena.data()) <
         arena.size();
}

}  // namespace

void start_folding(std::size_t largest) {
  const std::size_t size = largest + starts * start_distance;
  arena = {static_cast<std::byte*>(SMPI_SHARED_MALLOC(size)), size};
}

}  // namespace scale

// These replace the C library's functions in the whole process.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" {
void* __libc_malloc(std::size_t size);
void* __libc_memalign(std::size_t alignment, std::size_t size);
void __libc_free(void* memory);

[[gnu::visibility("default")]] void* malloc(std::size_t size) noexcept {
  void* folded = scale::take_folded(size);
  return folded != nullptr ? folded : __libc_malloc(size);
}

int posix_memalign(void** memory, std::size_t alignment, std::size_t size) noexcept {
  *memory = scale::take_folded(size);
  if (*memory == nullptr) *memory = __libc_memalign(alignment, size);
  return *memory != nullptr ? 0 : ENOMEM;
}

[[gnu::visibility("default")]] void free(void* memory) noexcept {
  if (!scale::is_folded(memory)) __libc_free(memory);
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

// Containers, which hold the simulator's own state, are never folded.
void* operator new(std::size_t size) {
  void* memory = __libc_malloc(size);
  if (memory == nullptr) throw std::bad_alloc{};
  return memory;
}
void operator delete(void* memory) noexcept { __libc_free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { __libc_free(memory); }

void* operator new[](std::size_t size) {
  void* folded = scale::take_folded(size);
  return folded != nullptr ? folded : operator new(size);
}
void operator delete[](void* memory) noexcept { free(memory); }
void operator delete[](void* memory, std::size_t /*size*/) noexcept { free(memory); }
