#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/error.hpp"

namespace allfold::codec {

inline void require_sound(bool is_sound) {
  if (!is_sound) fail(ErrorCode::io, "the compressed stream is damaged");
}

/// Uninitialised, so that only the pages that are used cost anything.
template <class T = std::byte>
class Scratch {
 public:
  explicit Scratch(std::size_t count) : items_{std::make_unique_for_overwrite<T[]>(count)} {}
  [[nodiscard]] T* data() const { return items_.get(); }

 private:
  std::unique_ptr<T[]> items_;
};

/// Builds a part of a compact stream.
class ByteWriter {
 public:
  /// What a section's bytes are like.
  enum class Content : bool { noise, patterns };

  [[nodiscard]] std::span<const std::byte> bytes() const { return bytes_; }
  /// Seven bits in each byte, from the lowest.
  void number(std::uint64_t value);
  void append(std::span<const std::byte> more) {
    bytes_.insert(bytes_.end(), more.begin(), more.end());
  }
  /// Bytes whose number the reader knows, through zstd if that makes them shorter.
  void section(std::span<const std::byte> plain, Content content);

 private:
  std::vector<std::byte> bytes_;
};

/// Trusts nothing, and throws `io`.
class ByteReader {
 public:
  explicit ByteReader(std::span<const std::byte> bytes) : rest_{bytes} {}

  [[nodiscard]] std::size_t left() const { return rest_.size(); }
  std::uint64_t number();
  std::span<const std::byte> bytes(std::size_t count);
  /// They last as long as this reader.
  const std::byte* section(std::size_t size);
  void section_into(std::span<std::byte> plain);

 private:
  std::span<const std::byte> rest_;
  std::vector<Scratch<>> inflated_;
};

}  // namespace allfold::codec
