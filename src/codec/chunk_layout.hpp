#pragma once

// Where the parts of a chunk lie. Every reader goes through `parse_chunk`, which trusts nothing.

#include "codec/mask.hpp"

namespace allfold::codec {

enum class Status : std::uint8_t { ok, truncated, wrong_count, bad_mask, bad_width, bad_size };

inline constexpr std::size_t max_blocks = mask_length / block_length;
inline constexpr std::size_t header_size = 4;
/// The first integer, and the greatest width.
inline constexpr std::size_t integer_header_size = 9;
/// A chunk's first exception is stored once if it occurs this often.
inline constexpr std::size_t least_repeats = 16;
/// Kernels may read and write this far past a chunk.
inline constexpr std::size_t chunk_slack = 64;

/// The values that are not integers, in the order of their masks.
enum Class : std::uint8_t { fills, repeats, literals };
inline constexpr unsigned class_count = 3;
/// Flag `1 << class` says that a class has a mask.
inline constexpr unsigned raw_flag = 8;

struct Header {
  std::size_t size;
  std::size_t count;
  unsigned flags;
};

constexpr Header header_in(std::uint32_t word) {
  return {word & 0xffffU, (word >> 16 & 0xfffU) + 1, word >> 28};
}

inline Header read_header(const std::byte* chunk) {
  return header_in(read_at<std::uint32_t>(chunk));
}

constexpr std::size_t padded(std::size_t size) { return (size + 3) / 4 * 4; }

/// Pads a chunk that ends at `end`, writes its header and gives its size.
ALLFOLD_PORTABLE std::size_t finish_chunk(std::byte* chunk, std::byte* end, std::size_t count,
                                          unsigned flags) {
  while ((end - chunk) % 4 != 0) *end++ = std::byte{0};
  const auto size = static_cast<std::size_t>(end - chunk);
  write_at(static_cast<std::uint32_t>(size | (count - 1) << 16 | flags << 28), chunk);
  return size;
}

constexpr std::size_t raw_chunk_size(std::size_t count, std::size_t value_size) {
  return padded(header_size + count * value_size);
}

inline std::size_t write_raw_chunk(const std::byte* values, std::size_t count,
                                   std::size_t value_size, std::byte* chunk) {
  memcpy(chunk + header_size, values, count * value_size);
  return finish_chunk(chunk, chunk + header_size + count * value_size, count, raw_flag);
}

/// Widths take no room if all are 0, half a byte each if all fit, and otherwise a byte each.
constexpr std::size_t width_table_size(std::size_t blocks, unsigned top_width) {
  return top_width == 0 ? 0 : top_width < 16 ? divide_up(blocks, 2) : blocks;
}

/// How a chunk's integers are packed.
struct Widths {
  std::size_t blocks;
  unsigned top;
  std::size_t total;
  /// One more than needed, as widths move in pairs.
  std::uint8_t of[max_blocks + 1];

  /// Sets `top` and `total`.
  constexpr void tally() {
    std::uint8_t greatest = 0;
    std::uint16_t all = 0;
    for (std::size_t block = 0; block < blocks; ++block) {
      greatest = of[block] > greatest ? of[block] : greatest;
      all = static_cast<std::uint16_t>(all + of[block]);
    }
    top = greatest;
    total = all;
    of[blocks] = 0;
  }

  [[nodiscard]] constexpr std::size_t stored_size() const {
    if (blocks == 0) return 0;
    return integer_header_size + width_table_size(blocks, top) + total * block_size(1);
  }
};

/// Gives where the blocks go.
inline std::byte* write_widths(std::int64_t first, const Widths& widths, std::byte* __restrict to) {
  if (widths.blocks == 0) return to;
  write_at(first, to);
  to[sizeof first] = static_cast<std::byte>(widths.top);
  to += integer_header_size;
  const std::size_t size = width_table_size(widths.blocks, widths.top);
  if (widths.top >= 16) {
    memcpy(to, widths.of, size);
  } else {
    for (std::size_t at = 0; at < size; ++at) {
      to[at] = static_cast<std::byte>(widths.of[2 * at] | widths.of[2 * at + 1] << 4);
    }
  }
  return to + size;
}

struct ChunkLayout {
  unsigned flags;
  /// A mask is set only if `has` its class.
  Mask masks[class_count];
  std::size_t counts[class_count];
  const std::byte* repeated;
  /// For a raw chunk, all its values.
  const std::byte* literal_values;
  std::size_t integers;
  std::int64_t first;
  Widths widths;
  const std::byte* blocks;

  [[nodiscard]] constexpr bool is_raw() const { return flags == raw_flag; }
  [[nodiscard]] constexpr bool has(unsigned which) const { return (flags >> which & 1) != 0; }
};

/// Gives the end of the masks, or null if one is damaged, overlaps another or passes `count`.
inline const std::byte* parse_masks(const std::byte* from, const std::byte* end, std::size_t count,
                                    ChunkLayout& layout) {
  layout.integers = count;
  std::uint64_t clashes = 0;
  for (unsigned which = 0; which < class_count; ++which) {
    layout.counts[which] = 0;
    if (!layout.has(which)) continue;
    Mask& mask = layout.masks[which];
    from = read_mask(from, end, mask);
    if (from == nullptr) return nullptr;
    for (std::size_t at = count / 64; at < mask_words; ++at) {
      clashes |= mask.words[at] & ~present_bits(count, at);
    }
    for (unsigned other = 0; other < which; ++other) {
      if (!layout.has(other)) continue;
      for (std::size_t at = 0; at < mask_words; ++at) {
        clashes |= mask.words[at] & layout.masks[other].words[at];
      }
    }
    layout.counts[which] = mask.count();
    layout.integers -= layout.counts[which];
  }
  return clashes == 0 ? from : nullptr;
}

inline Status parse_widths(const std::byte* __restrict from, std::size_t room,
                           ChunkLayout& layout) {
  Widths& widths = layout.widths;
  if (room < integer_header_size) return Status::bad_size;
  layout.first = read_at<std::int64_t>(from);
  const auto top = static_cast<unsigned>(from[sizeof layout.first]);
  const std::size_t size = width_table_size(widths.blocks, top);
  if (room < integer_header_size + size) return Status::bad_size;
  from += integer_header_size;
  if (top == 0) {
    memset(widths.of, 0, widths.blocks);
  } else if (top >= 16) {
    memcpy(widths.of, from, size);
  } else {
    for (std::size_t at = 0; at < size; ++at) {
      widths.of[2 * at] = static_cast<std::uint8_t>(from[at]) & 15;
      widths.of[2 * at + 1] = static_cast<std::uint8_t>(from[at]) >> 4;
    }
  }
  layout.blocks = from + size;
  widths.tally();
  return top <= 64 && widths.top == top ? Status::ok : Status::bad_width;
}

/// Checks the header of a chunk of `count` values that has at most `room` bytes.
inline Status check_header(const std::byte* chunk, std::size_t room, std::size_t count) {
  if (room < header_size) return Status::truncated;
  const Header header = read_header(chunk);
  if (header.count != count) return Status::wrong_count;
  if (header.size < header_size) return Status::bad_size;
  return header.size <= room ? Status::ok : Status::truncated;
}

/// For a chunk that passed `check_header`.
inline Status parse_chunk(const std::byte* chunk, std::size_t value_size, bool has_fill,
                          ChunkLayout& layout) {
  const Header header = read_header(chunk);
  layout.flags = header.flags;
  layout.literal_values = chunk + header_size;
  if (layout.is_raw()) {
    return header.size == raw_chunk_size(header.count, value_size) ? Status::ok : Status::bad_size;
  }
  if (header.flags > raw_flag || (layout.has(fills) && !has_fill)) return Status::bad_mask;
  layout.repeated = parse_masks(chunk + header_size, chunk + header.size, header.count, layout);
  if (layout.repeated == nullptr) return Status::bad_mask;
  const std::size_t repeated_size = layout.has(repeats) ? value_size : 0;
  const std::size_t used = static_cast<std::size_t>(layout.repeated - chunk) + repeated_size +
                           layout.counts[literals] * value_size;
  if (used > header.size) return Status::bad_size;
  layout.literal_values = layout.repeated + repeated_size;
  layout.first = 0;
  layout.blocks = chunk + used;
  layout.widths.blocks = divide_up(layout.integers, block_length);
  if (layout.integers == 0) {
    layout.widths.tally();
  } else if (const Status status = parse_widths(chunk + used, header.size - used, layout);
             status != Status::ok) {
    return status;
  }
  return padded(used + layout.widths.stored_size()) == header.size ? Status::ok : Status::bad_size;
}

}  // namespace allfold::codec
