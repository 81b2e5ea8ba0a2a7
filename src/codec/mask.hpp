#pragma once

// One bit for each value of a chunk, and its form in a stream.

#include "codec/bit_blocks.hpp"

namespace allfold::codec {

inline constexpr std::size_t mask_words = 64;
inline constexpr std::size_t mask_length = 64 * mask_words;
/// In a stream: which words are mixed, and which are full. The mixed words follow.
inline constexpr std::size_t mask_summary_size = 16;

/// The bits of word `word` that stand for one of `count` values.
constexpr std::uint64_t present_bits(std::size_t count, std::size_t word) {
  return count <= 64 * word ? 0 : count - 64 * word >= 64 ? low_bits(64) : low_bits(count % 64);
}

struct Mask {
  std::uint64_t words[mask_words];

  [[nodiscard]] constexpr bool has(std::size_t index) const {
    return (words[index / 64] >> index % 64 & 1) != 0;
  }
  constexpr void add(std::size_t index) { words[index / 64] |= std::uint64_t{1} << index % 64; }

  constexpr void add(const Mask& other) {
    for (std::size_t at = 0; at < mask_words; ++at) words[at] |= other.words[at];
  }
  constexpr void keep(const Mask& other) {
    for (std::size_t at = 0; at < mask_words; ++at) words[at] &= other.words[at];
  }
  constexpr void remove(const Mask& other) {
    for (std::size_t at = 0; at < mask_words; ++at) words[at] &= ~other.words[at];
  }
  /// Removes the places from `length` on.
  constexpr void cut(std::size_t length) {
    for (std::size_t at = length / 64; at < mask_words; ++at) words[at] &= present_bits(length, at);
  }

  friend constexpr bool operator==(const Mask&, const Mask&) = default;

  [[nodiscard]] constexpr bool is_empty() const {
    std::uint64_t any = 0;
    for (const std::uint64_t word : words) any |= word;
    return any == 0;
  }

  /// Of a mask that is not empty.
  [[nodiscard]] std::size_t first() const {
    std::size_t at = 0;
    while (words[at] == 0) ++at;
    return 64 * at + lowest_one(words[at]);
  }

  [[nodiscard]] std::size_t count() const {
    std::size_t total = 0;
    for (const std::uint64_t word : words) total += count_ones(word);
    return total;
  }
};

constexpr bool is_mixed(std::uint64_t word) { return word + 1 > 1; }

constexpr std::size_t stored_size(const Mask& mask) {
  std::size_t mixed = 0;
  for (const std::uint64_t word : mask.words) mixed += is_mixed(word) ? 1 : 0;
  return mask_summary_size + 8 * mixed;
}

/// Gives the end of what it wrote. It may write one word more.
inline std::byte* write_mask(const Mask& mask, std::byte* to) {
  std::uint64_t mixed = 0;
  std::uint64_t full = 0;
  std::byte* end = to + mask_summary_size;
  for (std::size_t at = 0; at < mask_words; ++at) {
    const std::uint64_t word = mask.words[at];
    mixed |= std::uint64_t{is_mixed(word)} << at;
    full |= std::uint64_t{word + 1 == 0} << at;
    write_at(word, end);
    end += is_mixed(word) ? 8 : 0;
  }
  write_at(mixed, to, 0);
  write_at(full, to, 1);
  return end;
}

/// Gives the end of what it read, or null if the mask is damaged or passes `end`.
inline const std::byte* read_mask(const std::byte* from, const std::byte* end, Mask& mask) {
  const auto room = static_cast<std::size_t>(end - from);
  if (room < mask_summary_size) return nullptr;
  auto mixed = read_at<std::uint64_t>(from, 0);
  const auto full = read_at<std::uint64_t>(from, 1);
  if ((mixed & full) != 0 || room < mask_summary_size + 8 * count_ones(mixed)) return nullptr;
  for (std::size_t at = 0; at < mask_words; ++at) mask.words[at] = 0 - (full >> at & 1);
  for (from += mask_summary_size; mixed != 0; mixed &= mixed - 1, from += 8) {
    mask.words[lowest_one(mixed)] = read_at<std::uint64_t>(from);
  }
  return from;
}

}  // namespace allfold::codec
