#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <utility>

#include "node/segment.hpp"

/// The program's own buffers, in memory that the other ranks of its node can map. Each is a range
/// of one sparse file, and no range is ever used for another, so a peer's mapping never goes stale.
/// A forked child gets a private copy, as of any other memory. All functions are thread-safe.
namespace allfold::node {

/// Shorter messages gain nothing from it.
inline constexpr Bytes least_shared_size{32 << 10};

/// It starts on a page. Null if it is too small or cannot be had: use ordinary memory then.
void* allocate_shared(Bytes size) noexcept;
/// Gives false, and does nothing, unless `allocate_shared` gave this address.
bool free_shared(void* memory) noexcept;

/// Where a peer finds some bytes. Plain data.
struct Loan {
  Segment::Address file;
  std::uint64_t start;   ///< Of their buffer, in the file.
  std::uint64_t size;    ///< Of their buffer; 0 if they are not shared.
  std::uint64_t offset;  ///< Within their buffer.
};

Loan loan_of(std::span<const std::byte> bytes);

/// Each of Python's extensions has a copy of this code. This one then lends from another's heap.
void lend_through(decltype(&loan_of) other) noexcept;

/// The buffers of other ranks, as far as this one has needed them. One thread at a time may use it.
class Borrower {
 public:
  Borrower() = default;
  Borrower(const Borrower&) = delete;
  Borrower& operator=(const Borrower&) = delete;
  ~Borrower() { unmap_all(); }

  /// Null if the system refuses. It is valid until `trim`.
  std::byte* map(const Loan& loan) noexcept;
  /// Nobody tells of a freed buffer. Its pages are gone, and this bounds what else it costs.
  void trim();

 private:
  void unmap_all();

  std::map<std::pair<std::uint64_t, std::uint64_t>, std::span<std::byte>> mappings_;
  std::size_t mapped_bytes_ = 0;
};

}  // namespace allfold::node
