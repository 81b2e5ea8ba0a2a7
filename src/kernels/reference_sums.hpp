#pragma once

#include "kernels/binned_sum.hpp"
#include "kernels/kernel_set.hpp"
#include "kernels/storage.hpp"

namespace allfold::kernels {

template <class From, auto convert>
void convert_each(const std::byte* from, std::byte* to, std::size_t count) {
  using To = decltype(convert(From{}));
  for (std::size_t index = 0; index < count; ++index) {
    store(convert(load<From>(from + index * sizeof(From))), to + index * sizeof(To));
  }
}

template <class T, auto add>
void add_each(const std::byte* left, const std::byte* right, std::byte* out, std::size_t count) {
  for (std::size_t at = 0; at < count * sizeof(T); at += sizeof(T)) {
    store(add(load<T>(left + at), load<T>(right + at)), out + at);
  }
}

/// An `AddAllKernel` for the numbers from `first` on.
template <class T>
void add_all_from(std::size_t first, Operands operands, std::byte* out, std::size_t count) {
  for (std::size_t at = first * sizeof(T); at < count * sizeof(T); at += sizeof(T)) {
    auto total = binned::encode(load<T>(operands[0] + at));
    for (const std::byte* operand : operands.subspan(1))
      total = binned::add(total, binned::encode(load<T>(operand + at)));
    store(binned::decode<T>(total), out + at);
  }
}

template <class To, class From>
constexpr To widen_to(From value) {
  return static_cast<To>(value);
}

/// Two conversions in a row, by way of float32. A 16-bit float has the bins of a float32.
template <ConvertKernel first, std::size_t from_size, ConvertKernel second, std::size_t to_size>
void convert_through_float(const std::byte* from, std::byte* to, std::size_t count) {
  constexpr std::size_t batch = 256;
  std::array<std::byte, batch * sizeof(float)> floats;
  for (std::size_t done = 0; done < count; done += batch) {
    const std::size_t length = std::min(batch, count - done);
    first(from + done * from_size, floats.data(), length);
    second(floats.data(), to + done * to_size, length);
  }
}

/// Adding this rounds a value to a multiple of 2^exponent, which the sum's low bits then count.
constexpr double rounding_offset(int exponent) { return 1.5 * power_of_two(exponent + 52); }

std::uint64_t reference_largest_magnitude(const double* values, std::size_t count);
Peeled reference_peel(const double* values, double* rest, std::size_t count, int exponent);

void add_reference_sums(KernelSet& kernels);

}  // namespace allfold::kernels
