#pragma once

// The work on exceptions that goes one value at a time.

#include "codec/mask.hpp"
#include "codec/quantiser.hpp"

namespace allfold::codec {

/// Calls `move(place, count)` for the places in `mask` in order, a full word at once.
template <class Move>
void for_each_place(const Mask& mask, Move move) {
  for (std::size_t word = 0; word < mask_words; ++word) {
    std::uint64_t bits = mask.words[word];
    if (bits == low_bits(64)) {
      move(64 * word, 64);
    } else {
      for (; bits != 0; bits &= bits - 1) move(64 * word + std::countr_zero(bits), 1);
    }
  }
}

/// From a gapless run, whose end it gives, to the places in `mask`.
template <std::size_t size>
const std::byte* put_literals(const Mask& mask, const std::byte* from, std::byte* values) {
  for_each_place(mask, [&](std::size_t place, std::size_t count) {
    std::memcpy(values + place * size, from, count * size);
    from += count * size;
  });
  return from;
}

/// From the places in `mask` to a gapless run, whose end it gives.
template <std::size_t size>
std::byte* write_literals(const Mask& mask, const std::byte* values, std::byte* to) {
  for_each_place(mask, [&](std::size_t place, std::size_t count) {
    std::memcpy(to, values + place * size, count * size);
    to += count * size;
  });
  return to;
}

/// At the places in one word of a mask, combines one operand's exceptions with another's integers.
template <class T>
void combine_lone_exceptions(const Quantiser& quantiser, BuiltinOp op, std::uint64_t places,
                             const std::byte* exceptions, const std::int32_t* integers,
                             std::byte* results) {
  for (; places != 0; places &= places - 1) {
    const int at = std::countr_zero(places);
    const Code<T> exception{Kind::exception, 0, read_at<T>(exceptions, at)};
    const Code<T> integer{Kind::integer, integers[at], {}};
    write_at(combine_codes(quantiser, op, exception, integer).exception, results, at);
  }
}

}  // namespace allfold::codec
