#pragma once

// The plain reference: what the codec does to one chunk. Nothing here allocates or throws.

#include "codec/chunk_layout.hpp"
#include "codec/quantiser.hpp"

namespace allfold::codec {

/// A chunk's codes in order.
template <class T>
class CodeReader {
 public:
  CodeReader(const Quantiser& quantiser, const ChunkLayout& layout)
      : quantiser_{quantiser}, layout_{layout} {
    if (layout.is_raw()) return;
    block_ = layout.blocks;
    integer_ = layout.first;
  }

  Code<T> next() {
    const std::size_t at = position_++;
    if (layout_.is_raw()) return quantise(quantiser_, read_at<T>(layout_.literal_values, at));
    if (is_in(fills, at)) return {Kind::fill, 0, {}};
    if (is_in(repeats, at)) return {Kind::exception, 0, read_at<T>(layout_.repeated)};
    if (is_in(literals, at)) {
      return {Kind::exception, 0, read_at<T>(layout_.literal_values, literals_++)};
    }
    const unsigned width = layout_.widths.of[integers_ / block_length];
    integer_ = wrapping_add(integer_, unpack_one(block_, width, integers_ % block_length));
    if (++integers_ % block_length == 0) block_ += block_size(width);
    return {Kind::integer, integer_, {}};
  }

 private:
  [[nodiscard]] constexpr bool is_in(Class which, std::size_t at) const {
    return layout_.has(which) && layout_.masks[which].has(at);
  }

  const Quantiser& quantiser_;
  const ChunkLayout& layout_;
  const std::byte* block_ = nullptr;
  std::int64_t integer_ = 0;
  std::size_t position_ = 0;
  std::size_t literals_ = 0;
  unsigned integers_ = 0;
};

/// Takes a chunk's codes in order, and then writes the chunk.
template <class T>
class CodeWriter {
 public:
  void add(Code<T> code) {
    const std::size_t at = count_++;
    if (code.kind == Kind::integer) {
      if (integers_ == 0) first_ = last_ = code.integer;
      deltas_[integers_++] = static_cast<std::int64_t>(static_cast<std::uint64_t>(code.integer) -
                                                       static_cast<std::uint64_t>(last_));
      last_ = code.integer;
    } else if (code.kind == Kind::fill) {
      mark(fills, at);
    } else {
      exceptions_[exception_count_++] = code.exception;
      mark(is_first_exception(code.exception) ? repeats : literals, at);
    }
  }

  /// Call once, after the last `add`. Gives the size that `write` will give.
  std::size_t plan() {
    if (counts_[repeats] < least_repeats) {
      masks_[literals].add(masks_[repeats]);
      counts_[literals] += counts_[repeats];
      counts_[repeats] = 0;
    }
    widths_.blocks = divide_up(integers_, block_length);
    for (std::size_t at = integers_; at % block_length != 0; ++at) deltas_[at] = 0;
    for (std::size_t block = 0; block < widths_.blocks; ++block) {
      widths_.of[block] = static_cast<std::uint8_t>(block_width(deltas_ + block * block_length));
    }
    widths_.tally();
    std::size_t size = header_size + widths_.stored_size();
    for (unsigned which = 0; which < class_count; ++which) {
      if (counts_[which] != 0) size += stored_size(masks_[which]);
    }
    return padded(size + (counts_[literals] + (counts_[repeats] != 0 ? 1 : 0)) * sizeof(T));
  }

  std::size_t write(std::byte* chunk) const {
    std::byte* to = chunk + header_size;
    unsigned flags = 0;
    for (unsigned which = 0; which < class_count; ++which) {
      if (counts_[which] == 0) continue;
      flags |= 1U << which;
      to = write_mask(masks_[which], to);
    }
    for (std::size_t at = 0; at < exception_count_; ++at) {
      if (at != 0 && counts_[repeats] != 0 && is_first_exception(exceptions_[at])) continue;
      write_at(exceptions_[at], to);
      to += sizeof(T);
    }
    to = write_widths(first_, widths_, to);
    for (std::size_t block = 0; block < widths_.blocks; ++block) {
      pack_block(deltas_ + block * block_length, widths_.of[block], to);
      to += block_size(widths_.of[block]);
    }
    return finish_chunk(chunk, to, count_, flags);
  }

 private:
  constexpr void mark(Class which, std::size_t at) {
    masks_[which].add(at);
    ++counts_[which];
  }

  [[nodiscard]] constexpr bool is_first_exception(T value) const {
    return bits_of(value) == bits_of(exceptions_[0]);
  }

  std::size_t count_ = 0;
  std::size_t integers_ = 0;
  std::size_t exception_count_ = 0;
  std::int64_t first_ = 0;
  std::int64_t last_ = 0;
  Mask masks_[class_count] = {};
  std::size_t counts_[class_count] = {};
  Widths widths_;
  std::int64_t deltas_[mask_length];
  T exceptions_[mask_length];
};

/// Values that are not encoded yet read as a raw chunk.
constexpr void view_as_raw(const std::byte* values, ChunkLayout& layout) {
  layout.flags = raw_flag;
  layout.literal_values = values;
}

/// Gives the chunk's size. It needs room for a raw chunk and `chunk_slack`.
template <class T>
std::size_t encode_chunk(const Quantiser& quantiser, const std::byte* values, std::size_t count,
                         std::byte* chunk) {
  CodeWriter<T> writer;
  for (std::size_t at = 0; at < count; ++at) {
    writer.add(quantise(quantiser, read_at<T>(values, at)));
  }
  if (writer.plan() < raw_chunk_size(count, sizeof(T))) return writer.write(chunk);
  return write_raw_chunk(values, count, sizeof(T), chunk);
}

template <class T>
void decode_chunk(const Quantiser& quantiser, const ChunkLayout& layout, std::size_t count,
                  std::byte* values) {
  if (layout.is_raw()) {
    memcpy(values, layout.literal_values, count * sizeof(T));
    return;
  }
  CodeReader<T> reader{quantiser, layout};
  for (std::size_t at = 0; at < count; ++at) {
    write_at(decode_code(quantiser, reader.next()), values, at);
  }
}

/// No chunk is larger, even one combined from forged chunks.
inline constexpr std::size_t largest_chunk_size =
    padded(header_size + class_count * (mask_summary_size + sizeof(Mask)) + integer_header_size +
           max_blocks + (mask_length + block_length) * sizeof(std::int64_t));

/// Gives the chunk's size. It is never raw, as its integers must not be rounded again. It needs
/// room for `largest_chunk_size` and `chunk_slack`.
template <class T>
std::size_t combine_chunks(const Quantiser& quantiser, BuiltinOp op, const ChunkLayout& left,
                           const ChunkLayout& right, std::size_t count, std::byte* chunk) {
  CodeReader<T> lefts{quantiser, left};
  CodeReader<T> rights{quantiser, right};
  CodeWriter<T> writer;
  for (std::size_t at = 0; at < count; ++at) {
    writer.add(combine_codes(quantiser, op, lefts.next(), rights.next()));
  }
  writer.plan();
  return writer.write(chunk);
}

template <class T>
void decode_combined_chunks(const Quantiser& quantiser, BuiltinOp op, const ChunkLayout& left,
                            const ChunkLayout& right, std::size_t count, std::byte* values) {
  CodeReader<T> lefts{quantiser, left};
  CodeReader<T> rights{quantiser, right};
  for (std::size_t at = 0; at < count; ++at) {
    const Code<T> code = combine_codes(quantiser, op, lefts.next(), rights.next());
    write_at(decode_code(quantiser, code), values, at);
  }
}

}  // namespace allfold::codec
