#include "node/inbox.hpp"

#include <mutex>

#include "kernels/storage.hpp"

namespace allfold::node {

bool Inbox::try_push(std::size_t size, FunctionRef<void(std::byte*)> fill) {
  if (size > longest_record) fail(ErrorCode::overflow, "a record of {} bytes is too long", size);
  if (!writing_.try_lock()) return false;
  const std::lock_guard guard{writing_, std::adopt_lock};
  size = memory::whole_cache_lines(size);
  const std::uint64_t tail = written_.load(std::memory_order_relaxed);
  const std::size_t until_end = capacity - tail % capacity;
  const std::uint64_t start = size <= until_end ? tail : tail + until_end;
  if (start + size - seen_read_ > capacity) seen_read_ = read_.load(std::memory_order_acquire);
  if (start + size - seen_read_ > capacity) return false;
  if (start != tail) kernels::store(Header{0}, ring_ + tail % capacity);
  fill(ring_ + start % capacity);
  kernels::store(Header{size}, ring_ + start % capacity);
  written_.store(start + size, std::memory_order_release);
  return true;
}

bool Inbox::pop(FunctionRef<void(const std::byte*)> use) {
  std::uint64_t head = read_.load(std::memory_order_relaxed);
  if (head == written_.load(std::memory_order_acquire)) return false;
  if (kernels::load<Header>(ring_ + head % capacity).size == 0) head += capacity - head % capacity;
  const std::byte* record = ring_ + head % capacity;
  use(record);
  read_.store(head + kernels::load<Header>(record).size, std::memory_order_release);
  return true;
}

}  // namespace allfold::node
