#pragma once

// The start of a .afz file. docs/formats.md has the layout.

#include <optional>
#include <string_view>

#include "codec/codec.hpp"
#include "io/array.hpp"
#include "io/file.hpp"

namespace allfold::io {

inline constexpr std::string_view afz_magic{
    "\x89"
    "AFZ\r\n\x1a\n"};
inline constexpr Count longest_afz_frame{std::size_t{1} << 22};
inline constexpr Bytes afz_entry_size{16};

struct AfzHeader {
  ArrayInfo array;
  double bound = 0;
  std::optional<double> fill;
  Count frame_length{std::size_t{1} << 18};
  bool is_compact = false;

  /// Only a compact file has the second, so that older readers still take the others.
  [[nodiscard]] unsigned version() const { return is_compact ? 2 : 1; }
  [[nodiscard]] codec::Grid grid() const { return {array.type, bound, fill}; }
  [[nodiscard]] std::size_t frames() const;
  [[nodiscard]] Count cells_in(std::size_t frame) const;
  [[nodiscard]] Bytes max_size_of(std::size_t frame) const;
  /// Of a frame's entry in the table. That of the frame after the last is where the data starts.
  [[nodiscard]] Bytes entry_position(std::size_t frame) const;
  /// Seeds the frames' checksums, which ties them to this header.
  [[nodiscard]] std::uint64_t checksum() const;
};

std::vector<std::byte> format_afz_header(const AfzHeader& header);

/// Trusts nothing, and throws `io` unless the file is long enough for what the header claims.
AfzHeader read_afz_header(const File& file);

}  // namespace allfold::io
