#pragma once

#include <fmt/format.h>

#include "program.hpp"

namespace allfold::ptx {

/// Finds two threads of a block that touch a byte of shared memory with no barrier in between,
/// unless both read or both are atomic.
class RaceDetector {
 public:
  enum Use : std::uint8_t { read, atomic, write };

  explicit RaceDetector(std::size_t size) : bytes_(size) {}

  void block_barrier() { block_since_ = ++now_; }
  void warp_barrier(unsigned warp) { warp_since_.at(warp) = ++now_; }

  void touch(std::size_t first, std::size_t size, unsigned thread, Use use) {
    for (std::size_t at = first; at < first + size; ++at) {
      std::array<Touch, 3>& last = bytes_[at];
      for (const Use other : {read, atomic, write}) {
        if ((other != use || use == write) && is_unordered(last[other], thread))
          throw Fault{fmt::format("a race on byte {} of shared memory, in thread {}", at, thread)};
      }
      Touch& own = last[use];
      const unsigned apart = is_unordered(own, thread) ? own.apart | (own.thread ^ thread) : 0;
      own = {now_, static_cast<std::uint16_t>(thread), static_cast<std::uint16_t>(apart)};
    }
  }

 private:
  struct Touch {
    std::uint32_t time = 0;
    std::uint16_t thread = 0;
    std::uint16_t apart = 0;  ///< The bits in which the numbers of other such threads differ.
  };

  [[nodiscard]] bool is_unordered(Touch touch, unsigned thread) const {
    if (touch.time < block_since_) return false;
    const unsigned apart = touch.apart | (touch.thread ^ thread);
    return apart >= warp_size || (apart != 0 && touch.time >= warp_since_[thread / warp_size]);
  }

  std::vector<std::array<Touch, 3>> bytes_;
  std::uint32_t now_ = 1;
  std::uint32_t block_since_ = 1;
  std::array<std::uint32_t, 32> warp_since_{};
};

}  // namespace allfold::ptx
