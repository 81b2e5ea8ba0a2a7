#include "operands.hpp"

#include <cmath>
#include <cstring>

#include "kernels/storage.hpp"

namespace allfold::testing {
namespace {

using kernels::load;
using kernels::store;

Scalar part_of(Scalar scalar) {
  switch (scalar) {
    case Scalar::complex64: return Scalar::float32;
    case Scalar::complex128: return Scalar::float64;
    case Scalar::complex_long_double: return Scalar::long_double;
    case Scalar::complex256: return Scalar::float128;
    default: return scalar;
  }
}

void put_special(Random& random, Scalar scalar, std::byte* to) {
  static constexpr std::array specials{0.0F,     -0.0F,     1.0F, -1.0F, 0.1F,
                                       INFINITY, -INFINITY, NAN,  -NAN};
  const std::uint64_t choice = random();
  const float special = specials[choice % specials.size()];
  switch (scalar) {
    case Scalar::float16: store(Float16::from_float(special), to); return;
    case Scalar::bfloat16: store(BFloat16::from_float(special), to); return;
    case Scalar::float32: store(special, to); return;
    case Scalar::float64: store(static_cast<double>(special), to); return;
    case Scalar::long_double: store(static_cast<long double>(special), to); return;
    case Scalar::float128: store(static_cast<kernels::Float128>(special), to); return;
    default:  // 0, -1, the least and the greatest.
      std::memset(to, (choice & 1) != 0 ? 0xff : 0, traits_of(scalar).size);
      if ((choice & 2) != 0) to[traits_of(scalar).size - 1] ^= std::byte{0x80};
  }
}

bool is_nan(Scalar scalar, const std::byte* at) {
  switch (scalar) {
    case Scalar::float16: return std::isnan(static_cast<float>(load<Float16>(at)));
    case Scalar::bfloat16: return std::isnan(static_cast<float>(load<BFloat16>(at)));
    case Scalar::float32: return std::isnan(load<float>(at));
    case Scalar::float64: return std::isnan(load<double>(at));
    default: return false;
  }
}

}  // namespace

std::vector<Element> all_elements() {
  std::vector<Element> elements;
  for (std::size_t value = 0; value < scalar_table.size(); ++value) {
    for (std::size_t index = 0; index < scalar_table.size(); ++index) {
      const Element element{static_cast<Scalar>(value), static_cast<Scalar>(index)};
      if (is_valid(element)) elements.push_back(element);
    }
  }
  return elements;
}

std::vector<BuiltinOp> ops_for(Element element) {
  std::vector<BuiltinOp> ops;
  for (std::uint8_t op = 0; op < builtin_op_count; ++op) {
    if (supports(BuiltinOp{op}, element)) ops.push_back(BuiltinOp{op});
  }
  return ops;
}

void fill_operands(Random& random, Element element, std::span<std::byte> array) {
  for (std::size_t at = 0; at < array.size(); at += 8) {
    const std::uint64_t bits = random();
    std::memcpy(&array[at], &bits, std::min<std::size_t>(8, array.size() - at));
  }
  const Scalar value = part_of(element.value);
  const std::size_t width = index_offset({value, element.index}).value();
  for (std::size_t at = 0; at < array.size(); at += width) {
    const Scalar scalar = element.is_pair() && at / width % 2 == 1 ? element.index : value;
    if (random() % 2 == 0) put_special(random, scalar, &array[at]);
  }
}

void unify_nans(BuiltinOp op, Element element, std::span<std::byte> array) {
  if (op != sum && op != prod) return;
  const Scalar part = part_of(element.value);
  for (std::size_t at = 0; at < array.size(); at += traits_of(part).size) {
    if (is_nan(part, &array[at])) std::memset(&array[at], 0xff, traits_of(part).size);
  }
}

bool is_member_byte(Element element, std::size_t position) {
  const std::size_t width = index_offset(element).value();
  const bool in_index = element.is_pair() && position / width % 2 == 1;
  return position % width < traits_of(in_index ? element.index : element.value).size;
}

}  // namespace allfold::testing
