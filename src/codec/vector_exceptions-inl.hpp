// Finds and restores repeated values. Highway includes this once for each target.
#if defined(ALLFOLD_VECTOR_EXCEPTIONS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ALLFOLD_VECTOR_EXCEPTIONS_INL
#undef ALLFOLD_VECTOR_EXCEPTIONS_INL
#else
#define ALLFOLD_VECTOR_EXCEPTIONS_INL
#endif

#include "codec/literals.hpp"
#include "codec/vector_values-inl.hpp"

#if ALLFOLD_IS_SIMD_TARGET
HWY_BEFORE_NAMESPACE();
namespace allfold::codec::HWY_NAMESPACE {

/// The places, in `words` words of a mask, where the values have these bits.
template <class T>
HWY_NOINLINE void find_equal(const std::byte* values, std::size_t words, std::uint64_t bits,
                             Mask& mask) {
  using V = ValueLanes<T>;
  for (std::size_t word = 0; word < words; ++word) {
    std::uint64_t equal = 0;
    for (std::size_t at = 0; at < 64; at += V::count) {
      const auto same = Eq(V::load(values, 64 * word + at), V::all(bits));
      equal |= bits_of_lanes(typename V::Words{}, same) << at;
    }
    mask.words[word] = equal;
  }
}

/// Stores the value `bits` at the places in `mask`.
template <class T>
HWY_NOINLINE void put_repeats(const Mask& mask, std::uint64_t bits, std::size_t words,
                              std::byte* values) {
  using V = ValueLanes<T>;
  for (std::size_t at = 0; at < 64 * words; at += V::count) {
    const auto is_masked = lanes_of_bits(typename V::Words{}, mask.words[at / 64] >> at % 64);
    V::store(IfThenElse(is_masked, V::all(bits), V::load(values, at)), values, at);
  }
}

/// Calls `move(offset, lanes)` for each vector of values in the words of `mask` that have places. A
/// value of 8 bytes takes two lanes.
template <std::size_t size, class Move>
HWY_INLINE void for_each_vector(const Mask& mask, Move move) {
  constexpr std::size_t count = sizeof(Ints) / size;
  for (std::size_t word = 0; word < mask_words; ++word) {
    for (std::size_t at = 0; mask.words[word] != 0 && at < 64; at += count) {
      std::uint64_t bits = mask.words[word] >> at & low_bits(count);
      if constexpr (size == 8) {
        bits = (bits | bits << 4) & 0x0f0f;
        bits = (bits | bits << 2) & 0x3333;
        bits = ((bits | bits << 1) & 0x5555) * 3;
      }
      move((64 * word + at) * size, bits);
    }
  }
}

// As those of literals.hpp, on whole words of values, and with a vector of slack after the run.
template <std::size_t size>
HWY_NOINLINE const std::byte* spread_literals(const Mask& mask, const std::byte* from,
                                              std::byte* values) {
  if constexpr (size == 2) return put_literals<size>(mask, from, values);
  const IntTag d;
  for_each_vector<size>(mask, [&](std::size_t offset, std::uint64_t bits) HWY_ATTR {
    const Ints literals = spread_lanes(load_vector(d, from), bits);
    store_vector(IfThenElse(lanes_of_bits(d, bits), literals, load_vector(d, values + offset)),
                 values + offset);
    from += sizeof(std::int32_t) * std::popcount(bits);
  });
  return from;
}

template <std::size_t size>
HWY_NOINLINE std::byte* gather_literals(const Mask& mask, const std::byte* values, std::byte* to) {
  if constexpr (size == 2) return write_literals<size>(mask, values, to);
  for_each_vector<size>(mask, [&](std::size_t offset, std::uint64_t bits) HWY_ATTR {
    store_vector(gather_lanes(load_vector(IntTag{}, values + offset), bits), to);
    to += sizeof(std::int32_t) * std::popcount(bits);
  });
  return to;
}

template <class T>
bool is_fill_near(const Quantiser& quantiser) {
  return absolute(to_real(from_bits<T>(quantiser.fill_bits))) <= quantiser.near;
}

/// The kernels that depend on the type. All else is compiled once for each target.
struct ValueKernels {
  Scalar scalar;
  std::size_t size;
  decltype(&HWY_NAMESPACE::is_fill_near<float>) is_fill_near;
  decltype(&HWY_NAMESPACE::quantise_near<float>) quantise_near;
  decltype(&HWY_NAMESPACE::dequantise_all<float>) dequantise_all;
  decltype(&HWY_NAMESPACE::find_equal<float>) find_equal;
  decltype(&HWY_NAMESPACE::put_repeats<float>) put_repeats;
  decltype(&codec::put_literals<4>) put_literals;
  decltype(&codec::write_literals<4>) write_literals;
  decltype(&codec::combine_lone_exceptions<float>) combine_lone_exceptions;
};

template <class T>
inline constexpr ValueKernels value_kernels{element_of<T>.value,
                                            sizeof(T),
                                            is_fill_near<T>,
                                            quantise_near<T>,
                                            dequantise_all<T>,
                                            find_equal<T>,
                                            put_repeats<T>,
                                            spread_literals<sizeof(T)>,
                                            gather_literals<sizeof(T)>,
                                            combine_lone_exceptions<T>};

}  // namespace allfold::codec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
#endif
