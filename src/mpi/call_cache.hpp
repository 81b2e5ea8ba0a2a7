#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "mpi/arguments.hpp"
#include "mpi/handle_hash.hpp"

namespace allfold::mpi {

class PreparedCall;

/// All arguments of a call but its buffers. Of a list of counts it has only the first.
struct CallKey {
  /// For an intracommunicator. Nothing for a call with options that take more than a bit.
  [[gnu::always_inline]] static std::optional<CallKey> of(const ReductionArguments& given,
                                                          const Caller& caller, int /*rank*/) {
    if (!has_plain_options(caller)) return {};
    const AnyOp& op = given.op;
    return CallKey{.count = count_in(given.amount, true),
                   .type = bits_of(given.type),
                   .other_count = static_cast<std::uint64_t>(op.kind) << 8 |
                                  static_cast<std::uint64_t>(op.builtin),
                   .other_type = handle_bits(op.handle),
                   .rest = rest_of(given, given.amount.varies(), caller)};
  }
  [[gnu::always_inline]] static std::optional<CallKey> of(const MoveArguments& given,
                                                          const Caller& caller, int rank) {
    if (!has_plain_options(caller)) return {};
    const bool has_lists = !has_root(given.kind) || given.root == rank;
    return CallKey{
        count_in(given.send_amount, has_lists && given.send != MPI_IN_PLACE),
        bits_of(given.send_type), count_in(given.receive_amount, has_lists),
        bits_of(given.receive_type),
        rest_of(given, given.send_amount.varies() || given.receive_amount.varies(), caller)};
  }

  [[nodiscard]] std::uint64_t hash() const {
    return (count + 3 * type + 5 * other_count + 9 * other_type + rest) * 0x9e3779b97f4a7c15U;
  }
  friend bool operator==(const CallKey&, const CallKey&) = default;

  std::uint64_t count;
  std::uint64_t type;
  std::uint64_t other_count;  ///< In a reduction, these two hold the op.
  std::uint64_t other_type;
  std::uint64_t rest;

 private:
  [[gnu::always_inline]] static std::uint64_t count_in(const Amount& amount, bool may_read_list) {
    return (amount.varies() && may_read_list && !amount.counts.is_null() ? amount.counts[0]
                                                                         : amount.count)
        .bits();
  }
  [[gnu::always_inline]] static bool has_plain_options(const Caller& caller) {
    const Options& options = caller.options;
    return !options.error_bound && !options.fill && options.stream == nullptr;
  }
  [[gnu::always_inline]] static std::uint64_t bits_of(const AnyType& type) {
    if (type.item_size == 0) return handle_bits(type.handle);
    return ~(type.item_size << 16 | static_cast<std::uint64_t>(type.element.value) << 8 |
             static_cast<std::uint64_t>(type.element.index));
  }
  [[gnu::always_inline]] static std::uint64_t rest_of(const auto& given, bool varies,
                                                      const Caller& caller) {
    const auto bit = [](bool holds, int place) { return std::uint64_t{holds ? 1U : 0U} << place; };
    return std::uint64_t{static_cast<std::uint32_t>(given.root)} << 32 |
           static_cast<std::uint64_t>(given.kind) << 16 |
           static_cast<std::uint64_t>(caller.timing) << 8 | bit(given.send == MPI_IN_PLACE, 0) |
           bit(given.receive == MPI_IN_PLACE, 1) | bit(given.send == given.receive, 2) |
           bit(caller.options.reproducible, 3) | bit(caller.own_call != nullptr, 4) |
           bit(varies, 5);
  }
};

/// A communicator's recent calls, checked and planned. None has a user's op, whose handle may come
/// to mean another without our knowing.
class CallCache {
 public:
  /// One that no request holds and that `fits`, or null.
  [[nodiscard, gnu::always_inline]] const std::shared_ptr<PreparedCall>* find(
      const CallKey& key, const auto& fits) const {
    if (entries_.empty()) return nullptr;
    const Entry* entry = &entries_[home_of(key)];
    for (const Entry* end = entry + reach; entry != end && entry->call; ++entry) {
      if (entry->key != key || entry->call.use_count() != 1) continue;
      std::atomic_thread_fence(std::memory_order_acquire);  // Another thread may have ended it.
      if (fits(*entry->call)) return &entry->call;
    }
    return nullptr;
  }

  /// For a call that was not found. To keep one costs as much as to prepare it, and many never come
  /// again, so only some get a place. Those that keep coming soon have one.
  bool admits() { return ++misses_ <= 8 ? misses_ > 1 : misses_ % 7 == 0; }

  /// It takes the place of one with its key that `is_stale`.
  void add(const CallKey& key, std::shared_ptr<PreparedCall> call, const auto& is_stale) {
    const auto is_kept = [&](const Entry& entry) {
      return entry.call && !(entry.key == key && is_stale(*entry.call));
    };
    const auto vacancy = [&] {
      std::size_t at = home_of(key);
      while (at < home_of(key) + reach && is_kept(entries_[at])) ++at;
      return at;
    };
    if (entries_.empty() || (vacancy() == home_of(key) + reach && home_bits_ < most_home_bits)) {
      const int bits = entries_.empty() ? 3 : home_bits_ + 3;
      entries_ = std::vector<Entry>((1 << bits) + reach - 1);
      home_bits_ = bits;
    }
    const std::size_t at = vacancy();
    entries_[at < home_of(key) + reach ? at : home_of(key) + evictions_++ % reach] = {
        key, std::move(call)};
  }

  void clear() { *this = {}; }

 private:
  static constexpr int most_home_bits = 9;
  /// So many equal nonblocking calls can be under way, and all be found here the next time.
  static constexpr std::size_t reach = 8;

  struct Entry {
    CallKey key;
    std::shared_ptr<PreparedCall> call;
  };

  [[nodiscard]] std::size_t home_of(const CallKey& key) const {
    return key.hash() >> (64 - home_bits_);
  }

  std::vector<Entry> entries_;
  int home_bits_ = 0;
  std::size_t misses_ = 0;
  std::size_t evictions_ = 0;
};

}  // namespace allfold::mpi
