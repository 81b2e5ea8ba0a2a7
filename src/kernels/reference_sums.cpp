#include "kernels/reference_sums.hpp"

namespace allfold::kernels {
namespace {

template <std::floating_point T>
SumKernels::ForType reference_sums_of() {
  using Limbs = binned::Limbs<binned::limb_count<T>>;
  return {.add_pair = add_each<T, binned::add_pair<T>>,
          .to_bins = convert_each<T, binned::encode<T>>,
          .add_bins = add_each<Limbs, binned::add<binned::limb_count<T>>>,
          .from_bins = convert_each<Limbs, binned::decode<T>>,
          .add_all = [](Operands operands, std::byte* out, std::size_t count) {
            add_all_from<T>(0, operands, out, count);
          }};
}

template <Float16Bit T>
SumKernels::ForType reference_sums_of() {
  using Limbs = binned::Limbs<2>;
  constexpr ConvertKernel widen = convert_each<T, widen_to<float, T>>;
  constexpr ConvertKernel narrow = convert_each<float, T::from_float>;
  constexpr ConvertKernel encode = convert_each<float, binned::encode<float>>;
  constexpr ConvertKernel decode =
      convert_each<Limbs, binned::decode<float, binned::Rounding::odd>>;
  return {.add_pair = add_each<T, binned::add_pair<T>>,
          .to_bins = convert_through_float<widen, sizeof(T), encode, sizeof(Limbs)>,
          .add_bins = add_each<Limbs, binned::add<2>>,
          .from_bins = convert_through_float<decode, sizeof(Limbs), narrow, sizeof(T)>,
          .widen = widen,
          .narrow = narrow};
}

std::int64_t take_digit(double& value, int exponent) {
  const double offset = rounding_offset(exponent);
  const double rounded = value + offset;
  value -= rounded - offset;
  return static_cast<std::int64_t>(bits_of(rounded) - bits_of(offset));
}

}  // namespace

std::uint64_t reference_largest_magnitude(const double* values, std::size_t count) {
  std::uint64_t largest = 0;
  for (std::size_t index = 0; index < count; ++index) {
    largest = std::max(largest, bits_of(values[index]) & FloatFormat<double>::magnitude_mask);
  }
  return largest;
}

Peeled reference_peel(const double* values, double* rest, std::size_t count, int exponent) {
  Peeled peeled{0, 0, true};
  for (std::size_t index = 0; index < count; ++index) {
    double value = values[index];
    peeled.high += take_digit(value, exponent);
    peeled.low += take_digit(value, exponent - Peeled::level_bits);
    peeled.leaves_nothing = peeled.leaves_nothing && value == 0;
    rest[index] = value;
  }
  return peeled;
}

void add_reference_sums(KernelSet& kernels) {
  SumKernels& sums = kernels.sums();
  sums.of(Scalar::float16) = reference_sums_of<Float16>();
  sums.of(Scalar::bfloat16) = reference_sums_of<BFloat16>();
  sums.of(Scalar::float32) = reference_sums_of<float>();
  sums.of(Scalar::float32).widen = convert_each<float, widen_to<double, float>>;
  sums.of(Scalar::float64) = reference_sums_of<double>();
  sums.largest_magnitude = reference_largest_magnitude;
  sums.peel = reference_peel;
}

}  // namespace allfold::kernels
