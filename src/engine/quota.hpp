#pragma once

#include <atomic>
#include <memory>

namespace allfold::engine {

/// Caps how many of some resource this process holds at once.
class Quota {
 public:
  struct GiveBack {
    void operator()(Quota* quota) const { ++quota->left_; }
  };
  using Ticket = std::unique_ptr<Quota, GiveBack>;

  explicit constexpr Quota(int limit) : left_{limit} {}

  /// Null if none is left.
  Ticket take() {
    Ticket ticket{this};
    if (left_-- <= 0) ticket.reset();
    return ticket;
  }

 private:
  std::atomic<int> left_;
};

}  // namespace allfold::engine
