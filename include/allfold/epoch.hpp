#pragma once

#include <cstdint>
#include <memory>

#include "allfold/export.hpp"

namespace allfold {

namespace detail {
class RawWindow;
struct WindowCore;
}  // namespace detail

/// A stretch of time in which a `Window` may be accessed. It keeps the window alive.
class [[nodiscard, gnu::visibility("default")]] Epoch {
 public:
  Epoch(Epoch&& other) noexcept;
  /// There is none, because the new epoch would begin before the old one ends.
  Epoch& operator=(Epoch&&) = delete;
  /// Calls `close`. Its error is dropped only if another exception is already in flight.
  ~Epoch() noexcept(false);

  /// Ends the epoch, which completes its operations. A second call does nothing.
  void close();

 private:
  friend class detail::RawWindow;
  enum class Kind : std::uint8_t { fence, post, start, lock, lock_all };

  Epoch(std::shared_ptr<detail::WindowCore> core, Kind kind, int target = 0);

  std::shared_ptr<detail::WindowCore> core_;
  Kind kind_;
  int target_;
};

}  // namespace allfold
