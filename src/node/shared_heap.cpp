#include "node/shared_heap.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <mutex>

#include "core/divide.hpp"

namespace allfold::node {
namespace {

constexpr Bytes heap_file_size{std::size_t{1} << 60};
/// Fresh pages cost more than a collective on them, so as in malloc some freed buffers are kept.
constexpr std::size_t most_kept_bytes = 32 << 20;
/// Linux allows a process 65,530 mappings.
constexpr std::size_t most_buffers = 4096;

std::byte* map_range(int descriptor, std::size_t start, std::size_t size, int flags = MAP_SHARED) {
  void* memory =
      mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, descriptor, static_cast<off_t>(start));
  return memory != MAP_FAILED ? static_cast<std::byte*>(memory) : nullptr;
}

class SharedHeap {
 public:
  static SharedHeap& instance() {
    // Never destroyed: a program may free memory in an exit handler.
    static auto* const heap = new SharedHeap;
    return *heap;
  }

  std::byte* allocate(std::size_t size) {
    const std::scoped_lock lock{mutex_};
    for (auto kept = kept_.begin(); kept != kept_.end(); ++kept) {
      if (kept->second.size < size || kept->second.size / 2 > size) continue;
      kept_bytes_ -= kept->second.size;
      return buffers_.insert(kept_.extract(kept)).position->first;
    }
    if (file_.descriptor < 0) file_ = Segment::create_file(heap_file_size);
    if (file_.descriptor < 0 || buffers_.size() >= most_buffers ||
        end_ + size > heap_file_size.value())
      return nullptr;
    // The entry comes first, as it may throw.
    auto entry = buffers_.extract(buffers_.emplace(nullptr, Range{end_, size}).first);
    entry.key() = map_range(file_.descriptor, end_, size);
    if (entry.key() == nullptr) return nullptr;
    end_ += size;
    return buffers_.insert(std::move(entry)).position->first;
  }

  bool free(std::byte* memory) {
    const std::scoped_lock lock{mutex_};
    auto entry = buffers_.extract(memory);
    if (entry.empty()) return false;
    const Range range = entry.mapped();
    if (range.is_private || range.size > most_kept_bytes) return release(memory, range), true;
    for (kept_bytes_ += range.size; kept_bytes_ > most_kept_bytes; kept_.erase(kept_.begin())) {
      release(kept_.begin()->first, kept_.begin()->second);
      kept_bytes_ -= kept_.begin()->second.size;
    }
    kept_.insert(std::move(entry));
    return true;
  }

  Loan loan_of(std::span<const std::byte> bytes) {
    const std::scoped_lock lock{mutex_};
    const auto after = buffers_.upper_bound(bytes.data());
    if (after == buffers_.begin()) return {};
    const auto& [memory, range] = *std::prev(after);
    const std::size_t offset =
        reinterpret_cast<std::uintptr_t>(bytes.data()) - reinterpret_cast<std::uintptr_t>(memory);
    if (range.is_private || offset + bytes.size() > range.size) return {};
    return {file_, range.start, range.size, offset};
  }

 private:
  struct Range {
    std::size_t start;
    std::size_t size;
    bool is_private = false;    ///< It came with a fork.
    std::byte* copy = nullptr;  ///< During a fork.
  };

  SharedHeap() {
    pthread_atfork([] { instance().before_fork(); }, [] { instance().in_parent(); },
                   [] { instance().in_child(); });
  }

  /// Unmapping alone would leave the pages in the file.
  static void release(std::byte* memory, const Range& range) {
    if (!range.is_private) madvise(memory, range.size, MADV_REMOVE);
    munmap(memory, range.size);
  }

  // The parent copies, as it may change or free a buffer before the child has run.
  void before_fork() {
    mutex_.lock();
    for (auto& [memory, range] : buffers_) {
      if (range.is_private) continue;
      range.copy = map_range(-1, 0, range.size, MAP_PRIVATE | MAP_ANONYMOUS);
      if (range.copy != nullptr) copy_touched_pages(memory, range);
    }
  }

  void copy_touched_pages(const std::byte* memory, const Range& range) const {
    const auto seek = [&](std::size_t from, int what) {
      const off_t found = lseek(file_.descriptor, static_cast<off_t>(range.start + from), what);
      return found < 0 ? range.size : std::min(found - range.start, range.size);
    };
    for (std::size_t at = seek(0, SEEK_DATA); at < range.size; at = seek(at, SEEK_DATA)) {
      const std::size_t end = seek(at, SEEK_HOLE);
      std::memcpy(range.copy + at, memory + at, end - at);
      at = end;
    }
  }

  void in_parent() {
    for (auto& [memory, range] : buffers_) {
      if (range.copy != nullptr) munmap(std::exchange(range.copy, nullptr), range.size);
    }
    mutex_.unlock();
  }

  void in_child() {
    for (auto& [memory, range] : buffers_) {
      if (std::exchange(range.is_private, true)) continue;
      // Without a copy the child must not see the parent's later stores, so it has no buffer.
      if (std::byte* copy = std::exchange(range.copy, nullptr);
          copy == nullptr || mremap(copy, range.size, range.size, MREMAP_MAYMOVE | MREMAP_FIXED,
                                    memory) == MAP_FAILED) {
        mprotect(memory, range.size, PROT_NONE);
      }
    }
    for (const auto& [memory, range] : kept_) munmap(memory, range.size);
    kept_.clear();
    kept_bytes_ = 0;
    close(std::exchange(file_.descriptor, -1));
    mutex_.unlock();
  }

  std::mutex mutex_;
  Segment::Address file_{.descriptor = -1};
  std::size_t end_ = 0;
  std::map<std::byte*, Range, std::less<>> buffers_;
  std::map<std::byte*, Range, std::less<>> kept_;
  std::size_t kept_bytes_ = 0;
};

/// Most programs have no such buffer, and then pay for no lock.
constinit std::atomic<bool> has_heap{false};
constinit decltype(&loan_of) other_heap = nullptr;

}  // namespace

void* allocate_shared(Bytes size) noexcept try {
  static const std::size_t page = sysconf(_SC_PAGESIZE);
  static const std::size_t all_memory = sysconf(_SC_PHYS_PAGES) * page;
  // The system would promise a file any size, and end the process when it is used.
  if (size < least_shared_size || size.value() > all_memory) return nullptr;
  SharedHeap& heap = SharedHeap::instance();
  has_heap = true;
  return heap.allocate(divide_up(size.value(), page) * page);
} catch (const std::bad_alloc&) {
  return nullptr;
}

bool free_shared(void* memory) noexcept {
  return has_heap && SharedHeap::instance().free(static_cast<std::byte*>(memory));
}

Loan loan_of(std::span<const std::byte> bytes) {
  if (other_heap != nullptr) return other_heap(bytes);
  return has_heap ? SharedHeap::instance().loan_of(bytes) : Loan{};
}

void lend_through(decltype(&loan_of) other) noexcept { other_heap = other; }

std::byte* Borrower::map(const Loan& loan) noexcept try {
  std::span<std::byte>& mapping = mappings_[{loan.file.token, loan.start}];
  if (mapping.empty()) {
    const int descriptor = Segment::open_file(loan.file);
    if (descriptor < 0) return nullptr;
    std::byte* memory = map_range(descriptor, loan.start, loan.size);
    close(descriptor);
    if (memory == nullptr) return nullptr;
    madvise(memory, loan.size, MADV_DONTDUMP);
    mapping = {memory, loan.size};
    mapped_bytes_ += loan.size;
  }
  return &mapping[loan.offset];
} catch (const std::bad_alloc&) {
  return nullptr;
}

void Borrower::trim() {
  if (mappings_.size() > 512 || mapped_bytes_ > std::size_t{256} << 30) unmap_all();
}

void Borrower::unmap_all() {
  for (const auto& [key, mapping] : mappings_) munmap(mapping.data(), mapping.size());
  mappings_.clear();
  mapped_bytes_ = 0;
}

}  // namespace allfold::node
