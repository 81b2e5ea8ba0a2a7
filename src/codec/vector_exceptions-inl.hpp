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
                                            put_literals<sizeof(T)>,
                                            write_literals<sizeof(T)>,
                                            combine_lone_exceptions<T>};

}  // namespace allfold::codec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
#endif
