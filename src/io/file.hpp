#pragma once

#include <cerrno>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "core/sizes.hpp"

namespace allfold::io {

/// Throws `io` with the message "cannot ACTION: CAUSE".
[[noreturn]] void fail_to(std::string_view action, int cause = errno);

/// Runs `action`, and puts "PATH: " in front of any error's message.
decltype(auto) about_file(const std::string& path, auto action) {
  try {
    return action();
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", path.empty() ? "''" : path, error.what());
  }
}

/// An open file descriptor.
class File {
 public:
  File() = default;
  explicit File(int descriptor) : descriptor_{descriptor} {}
  File(File&& other) noexcept : descriptor_{std::exchange(other.descriptor_, -1)} {}
  File& operator=(File&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~File();

  /// Opens a regular file. A pipe is refused, not waited for.
  static File open_to_read(const std::string& path);

  [[nodiscard]] bool is_open() const { return descriptor_ >= 0; }
  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] Bytes size() const;

  /// The first `count` bytes, or all if there are fewer.
  [[nodiscard]] std::string first_bytes(Bytes count) const;
  void read(Bytes position, std::span<std::byte> bytes) const;
  void write(Bytes position, std::span<const std::byte> bytes) const;

 private:
  int descriptor_ = -1;
};

}  // namespace allfold::io
