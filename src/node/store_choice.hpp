#pragma once

#include <chrono>
#include <cstddef>

#include "core/function_ref.hpp"

namespace allfold::node {

enum class Stores : bool { cached, streaming };

/// Chooses how to fill slots whose lines a reader holds. Between cores that share a cache, ordinary
/// stores are twice as fast. Between others, stores past the cache are up to seven times as fast. A
/// virtual core may move at any time, so now and then both are timed. Readers cannot tell which was
/// used, so ranks need not agree.
class StoreChoice {
 public:
  template <class Write>
  void write(std::size_t size, const Write& write_with) {
    if (until_trial_-- > 0) return write_with(current_);
    time(size, write_with);
  }

 private:
  void time(std::size_t size, FunctionRef<void(Stores)> write_with);

  Stores current_ = Stores::cached;
  int until_trial_ = 8;
  int interval_ = 8;
  int losses_ = 0;
  std::size_t timed_size_ = 0;  // Of the first write of a trial; 0 before it.
  std::chrono::nanoseconds timed_{};
};

}  // namespace allfold::node
