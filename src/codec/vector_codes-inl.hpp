// A chunk's codes, each in its place. Highway includes this once for each target.
#if defined(ALLFOLD_VECTOR_CODES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ALLFOLD_VECTOR_CODES_INL
#undef ALLFOLD_VECTOR_CODES_INL
#else
#define ALLFOLD_VECTOR_CODES_INL
#endif

#include "codec/reference_chunks.hpp"
#include "codec/vector_pack-inl.hpp"
#include "codec/vector_values-inl.hpp"

#if ALLFOLD_IS_SIMD_TARGET
HWY_BEFORE_NAMESPACE();
namespace allfold::codec::HWY_NAMESPACE {

/// Calls `move(place, count)` for the places in `mask` in order, a full word at once.
template <class Move>
HWY_INLINE void for_each_place(const Mask& mask, Move move) {
  for (std::size_t word = 0; word < mask_words; ++word) {
    std::uint64_t bits = mask.words[word];
    if (bits == low_bits(64)) {
      move(64 * word, 64);
    } else {
      for (; bits != 0; bits &= bits - 1) move(64 * word + std::countr_zero(bits), 1);
    }
  }
}

template <class T>
HWY_NOINLINE void put_literals(const ChunkLayout& layout, std::byte* values) {
  const std::byte* from = layout.literal_values;
  for_each_place(layout.masks[literals], [&](std::size_t place, std::size_t count) HWY_ATTR {
    std::memcpy(values + place * sizeof(T), from, count * sizeof(T));
    from += count * sizeof(T);
  });
}

template <class T>
HWY_NOINLINE std::byte* write_literals(const Mask& mask, const std::byte* values, std::byte* to) {
  for_each_place(mask, [&](std::size_t place, std::size_t count) HWY_ATTR {
    std::memcpy(to, values + place * sizeof(T), count * sizeof(T));
    to += count * sizeof(T);
  });
  return to;
}

HWY_NOINLINE inline std::byte* write_one_mask(const Mask& mask, std::byte* to) {
  return write_mask(mask, to);
}

/// The part of a chunk's codes that does not depend on its type.
struct Places {
  explicit Places(std::size_t length) : count{length}, words{divide_up(length, 64)} {}

  std::size_t count;
  std::size_t words;
  /// No integer has a greater magnitude. From `lane_limit` on, they are not to be used.
  std::uint32_t reach = 0;
  Mask filled{};
  Mask exceptions{};
  IntegerBuffer integers;

  [[nodiscard]] HWY_NOINLINE Mask integer_places() const {
    Mask kept;
    for (std::size_t at = 0; at < mask_words; ++at) {
      kept.words[at] = ~(filled.words[at] | exceptions.words[at]);
    }
    kept.cut(count);
    return kept;
  }

  /// From a chunk that is not raw.
  HWY_NOINLINE void read(const ChunkLayout& layout) {
    const IntTag d;
    std::int32_t* to = integers.data();
    const auto keep = [=](std::size_t index, Ints vector)
                          HWY_ATTR { Store(vector, d, to + index); };
    reach = layout.widths.top > 31
                ? lane_limit
                : read_integers(BlockReader{layout}, layout.widths.blocks, layout.first, keep);
    if (reach >= lane_limit) return;
    const std::size_t end = layout.flags == 0 ? 64 * words : layout.integers + lanes;
    std::fill(to + layout.integers, to + end, 0);
    if (layout.flags == 0) return;
    if (layout.has(fills)) filled = layout.masks[fills];
    if (layout.has(repeats)) exceptions = layout.masks[repeats];
    if (layout.has(literals)) exceptions.add(layout.masks[literals]);
    spread_integers(integer_places(), words, layout.integers, to);
  }

  /// Leaves the integers out of their places.
  HWY_NOINLINE void take_differences(Differences& differences) {
    std::size_t kept_count = count;
    if (!filled.is_empty() || !exceptions.is_empty()) {
      const Mask kept = integer_places();
      gather_integers(kept, words, integers.data());
      kept_count = kept.count();
    }
    differences.take(integers, kept_count);
  }
};

template <class T>
struct Codes : Places {
  using Places::Places;

  /// Whole words of values, of which those in `exceptions` count.
  const std::byte* values = storage;
  alignas(64) std::byte storage[mask_length * sizeof(T)];

  HWY_NOINLINE void quantise(const Quantiser& quantiser, const std::byte* from) {
    values = from;
    if (count % 64 != 0) {
      std::memset(storage + 64 * (words - 1) * sizeof(T), 0, 64 * sizeof(T));
      values = static_cast<std::byte*>(std::memcpy(storage, from, count * sizeof(T)));
    }
    reach = quantise_near<T>(quantiser, values, words, integers.data(), exceptions);
    exceptions.cut(count);
    const auto fill = to_real(from_bits<T>(quantiser.fill_bits));
    if (quantiser.has_fill && (absolute(fill) <= quantiser.near || !exceptions.is_empty())) {
      find_equal<T>(values, words, quantiser.fill_bits, filled);
      filled.cut(count);
      exceptions.remove(filled);
    }
    if (std::same_as<T, float> && quantiser.largest > quantiser.near && !exceptions.is_empty()) {
      reach = std::max(reach, quantise_far(quantiser, values, words, integers.data(), exceptions));
    }
  }

  /// Gives false if an integer is too large for a lane.
  HWY_NOINLINE bool load(const Quantiser& quantiser, const ChunkLayout& layout) {
    if (layout.is_raw()) {
      quantise(quantiser, layout.literal_values);
    } else {
      read(layout);
      if (layout.has(repeats) || layout.has(literals)) {
        const T repeated = layout.has(repeats) ? read_at<T>(layout.repeated) : T{};
        for (std::size_t at = 0; at < 64 * words; ++at) write_at(repeated, storage, at);
      }
      if (layout.has(literals)) put_literals<T>(layout, storage);
    }
    return reach < lane_limit;
  }

  [[nodiscard]] Code<T> at(std::size_t place) {
    if (exceptions.has(place)) return {Kind::exception, 0, read_at<T>(values, place)};
    return {Kind::integer, integers.data()[place], {}};
  }

  /// Gives the chunk's size, or 0 and writes nothing if that would not be below `limit`.
  HWY_NOINLINE std::size_t write(std::byte* chunk, std::size_t limit) {
    Differences differences;
    take_differences(differences);
    Mask repeated{};
    T first{};
    if (!exceptions.is_empty()) {
      first = read_at<T>(values, exceptions.first());
      find_equal<T>(values, words, bits_of(first), repeated);
      repeated.keep(exceptions);
      if (repeated.count() < least_repeats) repeated = {};
      exceptions.remove(repeated);
    }
    const std::array<const Mask*, class_count> masks{&filled, &repeated, &exceptions};
    unsigned flags = 0;
    std::size_t size = header_size + differences.widths.stored_size();
    for (unsigned which = 0; which < class_count; ++which) {
      if (masks[which]->is_empty()) continue;
      flags |= 1U << which;
      size += stored_size(*masks[which]);
      if (which != fills) size += (which == repeats ? 1 : exceptions.count()) * sizeof(T);
    }
    if (padded(size) >= limit) return 0;
    std::byte* to = chunk + header_size;
    for (unsigned which = 0; which < class_count; ++which) {
      if ((flags >> which & 1) != 0) to = write_one_mask(*masks[which], to);
    }
    if ((flags >> repeats & 1) != 0) write_at(first, std::exchange(to, to + sizeof(T)));
    if ((flags >> literals & 1) != 0) to = write_literals<T>(exceptions, values, to);
    return finish_chunk(chunk, differences.write(to), count, flags);
  }
};

}  // namespace allfold::codec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
#endif
