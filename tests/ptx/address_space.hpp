#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>

namespace allfold::ptx {

enum class Kind : std::uint8_t { pinned, managed, device };

/// The memory that the stand-in GPU can reach. Device memory is mapped twice: its own addresses are
/// inaccessible, so that a host access crashes, and the interpreter uses the others.
class AddressSpace {
 public:
  struct Region {
    std::uint64_t address;
    std::size_t size;
    Kind kind;
    std::byte* contents;
    int file;  ///< -1 if the memory is the program's.

    [[nodiscard]] bool holds(std::uint64_t first, std::size_t length) const {
      return first - address < size && length <= size - (first - address);
    }
    [[nodiscard]] std::byte* at(std::uint64_t first) const { return contents + (first - address); }
  };

  /// New memory holds rubbish, unless it is so large that a test must mean to leave it untouched.
  const Region& allocate(Kind kind, std::size_t size);
  /// Takes the file over.
  const Region& map(int file, Kind kind, std::size_t size);
  /// Gives shared host memory a second address, which only the GPU may use.
  const Region& alias(std::span<std::byte> memory);
  Region remove(std::uint64_t address);

  [[nodiscard]] const Region* find(std::uint64_t address) const;
  /// Throws a `Fault` unless one region holds all of the range.
  [[nodiscard]] const Region& require(std::uint64_t address, std::size_t size) const;

 private:
  std::map<std::uint64_t, Region> regions_;
};

inline std::uint64_t address_of(const void* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer);
}

}  // namespace allfold::ptx
