// A chunk's codes, each in its place. Highway includes this once for each target.
#if defined(ALLFOLD_VECTOR_CODES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ALLFOLD_VECTOR_CODES_INL
#undef ALLFOLD_VECTOR_CODES_INL
#else
#define ALLFOLD_VECTOR_CODES_INL
#endif

#include "codec/reference_chunks.hpp"
#include "codec/vector_exceptions-inl.hpp"
#include "codec/vector_pack-inl.hpp"

#if ALLFOLD_IS_SIMD_TARGET
HWY_BEFORE_NAMESPACE();
namespace allfold::codec::HWY_NAMESPACE {

// Out of line, as each is long once it is vectorised.
HWY_NOINLINE inline bool is_empty(const Mask& mask) { return mask.is_empty(); }
HWY_NOINLINE inline std::size_t count_places(const Mask& mask) { return mask.count(); }
HWY_NOINLINE inline void cut(Mask& mask, std::size_t length) { mask.cut(length); }
HWY_NOINLINE inline std::byte* write_one_mask(const Mask& mask, std::byte* to) {
  return write_mask(mask, to);
}

struct Codes {
  Codes(const ValueKernels& of_type, std::size_t length)
      : type{of_type}, count{length}, words{divide_up(length, 64)} {}

  const ValueKernels& type;
  std::size_t count;
  std::size_t words;
  /// No integer has a greater magnitude. From `lane_limit` on, they are not to be used.
  std::uint32_t reach = 0;
  /// Whole words of values, of which those in `exceptions` count.
  const std::byte* values = storage;
  Mask filled{};
  Mask exceptions{};
  IntegerBuffer integers;
  alignas(64) std::byte storage[mask_length * sizeof(double)];

  [[nodiscard]] std::uint64_t bits_at(const std::byte* value) const {
    if (type.size == 2) return read_at<std::uint16_t>(value);
    return type.size == 4 ? read_at<std::uint32_t>(value) : read_at<std::uint64_t>(value);
  }

  [[nodiscard]] HWY_NOINLINE Mask integer_places() const {
    Mask kept;
    for (std::size_t at = 0; at < mask_words; ++at) {
      kept.words[at] = ~(filled.words[at] | exceptions.words[at]);
    }
    cut(kept, count);
    return kept;
  }

  HWY_NOINLINE void quantise(const Quantiser& quantiser, const std::byte* from) {
    values = from;
    if (count % 64 != 0) {
      std::memset(storage + 64 * (words - 1) * type.size, 0, 64 * type.size);
      values = static_cast<std::byte*>(std::memcpy(storage, from, count * type.size));
    }
    reach = type.quantise_near(quantiser, values, words, integers.data(), exceptions);
    cut(exceptions, count);
    if (quantiser.has_fill && (type.is_fill_near(quantiser) || !is_empty(exceptions))) {
      type.find_equal(values, words, quantiser.fill_bits, filled);
      cut(filled, count);
      exceptions.remove(filled);
    }
    if (quantiser.largest > quantiser.near && !is_empty(exceptions)) {
      reach = std::max(reach, quantise_far(quantiser, values, words, integers.data(), exceptions));
    }
    if (quantiser.reaches_fill(reach)) exceptions.add(integers_at_fill(quantiser));
  }

  /// For a quantiser that reaches its fill value.
  [[nodiscard]] HWY_NOINLINE Mask integers_at_fill(const Quantiser& quantiser) const {
    const IntTag d;
    const auto in_lanes = [&](std::int64_t integer) HWY_ATTR {
      return Set(d, static_cast<std::int32_t>(
                        std::clamp<std::int64_t>(integer, -std::int64_t{lane_limit}, lane_limit)));
    };
    const Ints before = in_lanes(quantiser.first_at_fill - 1);
    const Ints after = in_lanes(quantiser.last_at_fill + 1);
    Mask places = integer_places();
    for (std::size_t word = 0; word < words; ++word) {
      std::uint64_t inside = 0;
      for (std::size_t at = 0; at < 64; at += lanes) {
        const Ints integer = Load(d, integers.data() + 64 * word + at);
        inside |= bits_of_lanes(d, And(Gt(integer, before), Lt(integer, after))) << at;
      }
      places.words[word] &= inside;
    }
    return places;
  }

  /// Moves the `decoded` sums that equal the fill value off it.
  HWY_NOINLINE void avoid_fill(const Quantiser& quantiser, std::byte* decoded) const {
    Mask places{};
    if (!is_empty(exceptions)) {
      type.find_equal(decoded, words, quantiser.fill_bits, places);
      places.keep(exceptions);
    }
    if (quantiser.reaches_fill(reach)) places.add(integers_at_fill(quantiser));
    if (!is_empty(places)) type.put_repeats(places, quantiser.beside_fill_bits, words, decoded);
  }

  /// From a chunk that is not raw, all but the values of its exceptions.
  HWY_NOINLINE void read_places(const ChunkLayout& layout) {
    std::int32_t* to = integers.data();
    reach = unpack_integers(layout, to);
    if (reach >= lane_limit) return;
    const std::size_t end = layout.flags == 0 ? 64 * words : layout.integers + lanes;
    std::fill(to + layout.integers, to + end, 0);
    if (layout.flags == 0) return;
    if (layout.has(fills)) filled = layout.masks[fills];
    if (layout.has(repeats)) exceptions = layout.masks[repeats];
    if (layout.has(literals)) exceptions.add(layout.masks[literals]);
    spread_integers(integer_places(), words, layout.integers, to);
  }

  /// Gives false if an integer is too large for a lane.
  HWY_NOINLINE bool load(const Quantiser& quantiser, const ChunkLayout& layout) {
    if (layout.is_raw()) {
      quantise(quantiser, layout.literal_values);
      return reach < lane_limit;
    }
    read_places(layout);
    if (layout.has(repeats) || layout.has(literals)) {
      std::memset(storage, 0, 64 * words * type.size);
    }
    if (layout.has(repeats)) {
      type.put_repeats(layout.masks[repeats], bits_at(layout.repeated), words, storage);
    }
    if (layout.has(literals)) {
      type.put_literals(layout.masks[literals], layout.literal_values, storage);
    }
    return reach < lane_limit;
  }

  /// Gives the chunk's size, or 0 and writes nothing if that would not be below `limit`. It uses
  /// up the codes, and meanwhile fetches the chunk of values that follows `source`, if any.
  HWY_NOINLINE std::size_t write(std::byte* chunk, std::size_t limit, const std::byte* source) {
    std::size_t integer_count = count;
    if (!is_empty(exceptions) || !is_empty(filled)) {
      const Mask kept = integer_places();
      gather_integers(kept, words, integers.data());
      integer_count = count_places(kept);
    }
    Differences differences;
    differences.ahead = source == nullptr ? Prefetcher{&differences, 0}
                                          : Prefetcher{source + count * type.size, type.size};
    differences.take(integers, integer_count);
    const auto [to, flags] = write_masked(chunk, limit, differences.widths, integer_count != count);
    return to == nullptr ? 0 : finish_chunk(chunk, differences.write(to), count, flags);
  }

  /// Writes all that comes before the integers, and gives where they go and the flags. It gives
  /// null and writes nothing if the chunk's size would not be below `limit`.
  HWY_NOINLINE std::pair<std::byte*, unsigned> write_masked(std::byte* chunk, std::size_t limit,
                                                            const Widths& widths, bool has_masks) {
    const bool has_exceptions = has_masks && !is_empty(exceptions);
    Mask repeated{};
    const std::byte* first = has_exceptions ? values + exceptions.first() * type.size : nullptr;
    if (has_exceptions) {
      type.find_equal(values, words, bits_at(first), repeated);
      repeated.keep(exceptions);
      if (count_places(repeated) < least_repeats) repeated = {};
      exceptions.remove(repeated);
    }
    const std::array<const Mask*, class_count> masks{&filled, &repeated, &exceptions};
    unsigned flags = 0;
    std::size_t size = header_size + widths.stored_size();
    for (unsigned which = 0; which < class_count && has_masks; ++which) {
      if (is_empty(*masks[which])) continue;
      flags |= 1U << which;
      size += stored_size(*masks[which]);
      if (which != fills) size += (which == repeats ? 1 : count_places(exceptions)) * type.size;
    }
    if (padded(size) >= limit) return {};
    std::byte* to = chunk + header_size;
    for (unsigned which = 0; which < class_count; ++which) {
      if ((flags >> which & 1) != 0) to = write_one_mask(*masks[which], to);
    }
    if (has_exceptions && (flags >> repeats & 1) != 0) to = std::copy_n(first, type.size, to);
    if ((flags >> literals & 1) != 0) to = type.write_literals(exceptions, values, to);
    return {to, flags};
  }
};

}  // namespace allfold::codec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
#endif
