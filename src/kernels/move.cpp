#include "kernels/move.hpp"

#include <bit>
#include <utility>

#include "core/element.hpp"

namespace allfold::kernels {
namespace {

using Source = Strided<const std::byte>;
using Destination = Strided<std::byte>;

void copy_by_libc(const std::byte* from, std::byte* to, std::size_t size) {
  std::memcpy(to, from, size);
}

/// Copies rows of `first_size` bytes, and of `second_size` more at an offset. Fixed sizes compile
/// to single loads and stores.
template <std::size_t first_size, std::size_t second_size>
void move_pieces(Source from, Destination to, std::size_t rows, std::size_t from_offset,
                 std::size_t to_offset) {
  std::int64_t read = 0;
  std::int64_t written = 0;
#pragma GCC unroll 4
  for (; rows > 0; --rows, read += from.stride, written += to.stride) {
    std::memcpy(to.first + written, from.first + read, first_size);
    if constexpr (second_size != 0) {
      std::memcpy(to.first + written + to_offset, from.first + read + from_offset, second_size);
    }
  }
}

/// Rows of `piece` bytes or more, but not twice that, are two pieces that overlap.
template <std::size_t piece>
void move_short_rows(Source from, Destination to, std::size_t rows, std::size_t size) {
  if (size == piece) {
    move_pieces<piece, 0>(from, to, rows, 0, 0);
  } else {
    move_pieces<piece, piece>(from, to, rows, size - piece, size - piece);
  }
}

void move_rows(Source from, Destination to, std::size_t rows, std::size_t size) {
  static constexpr std::array by_width{move_short_rows<1>, move_short_rows<2>,  move_short_rows<4>,
                                       move_short_rows<8>, move_short_rows<16>, move_short_rows<32>,
                                       move_short_rows<64>};
  if (const std::size_t width = std::bit_width(size) - 1; width < by_width.size()) {
    by_width[width](from, to, rows, size);
  } else {
    for (std::size_t row = 0; row < rows; ++row) move_bytes(from.at(row), to.at(row), size);
  }
}

template <std::size_t size>
void replace_dense(const std::byte* left, const std::byte* /*right*/, std::byte* out,
                   std::size_t count) {
  if (left != out) move_bytes(left, out, count * size);
}

template <std::size_t value_size, std::size_t index_size>
void replace_padded(const std::byte* left, const std::byte* /*right*/, std::byte* out,
                    std::size_t count) {
  constexpr std::size_t width = std::max(value_size, index_size);
  if (left == out) return;
  if constexpr (value_size == width) {
    move_pieces<value_size + index_size, 0>({left, 2 * width}, {out, 2 * width}, count, 0, 0);
  } else {
    move_pieces<value_size, index_size>({left, 2 * width}, {out, 2 * width}, count, width, width);
  }
}

template <ArrayKernel replace_kernel>
void keep_right(const std::byte* /*left*/, const std::byte* right, std::byte* out,
                std::size_t count) {
  replace_kernel(right, right, out, count);
}

/// What copies the elements whose members have two given sizes.
struct Movers {
  ArrayKernel replace;
  ArrayKernel no_op;
  decltype(&move_pieces<1, 1>) pairs = nullptr;
};

template <std::size_t value_size, std::size_t index_size>
constexpr Movers movers_for() {
  if constexpr (value_size == index_size || index_size == 0) {
    constexpr ArrayKernel kernel = replace_dense<value_size + index_size>;
    return {kernel, keep_right<kernel>};
  } else {
    constexpr ArrayKernel kernel = replace_padded<value_size, index_size>;
    return {kernel, keep_right<kernel>, move_pieces<value_size, index_size>};
  }
}

template <std::size_t index_size>
constexpr std::array<Movers, 6> movers_with_index{
    movers_for<1, index_size>(), movers_for<2, index_size>(),  movers_for<4, index_size>(),
    movers_for<8, index_size>(), movers_for<16, index_size>(), movers_for<32, 0>()};

const Movers& movers_of(Element element) {
  static constexpr std::array table{movers_with_index<0>, movers_with_index<1>,
                                    movers_with_index<2>, movers_with_index<4>,
                                    movers_with_index<8>, movers_with_index<16>};
  return table[std::bit_width(traits_of(element.index).size)]
              [std::countr_zero(traits_of(element.value).size)];
}

void move_padded_blocks(const BlockShape& shape, Blocks<const std::byte> from,
                        Blocks<std::byte> to) {
  const Element pair = shape.element;
  const auto index_at = [pair](bool is_packed) -> std::size_t {
    return is_packed ? traits_of(pair.value).size : index_offset(pair).value();
  };
  const auto step = [pair](bool is_packed) {
    return (is_packed ? to_offset(size_of(pair)) : extent_of(pair)).value();
  };
  const auto move = movers_of(pair).pairs;
  const std::size_t from_offset = index_at(from.is_packed);
  const std::size_t to_offset = index_at(to.is_packed);
  if (shape.length == 1) {
    move(from, to, shape.count, from_offset, to_offset);
    return;
  }
  const std::int64_t from_step = step(from.is_packed);
  const std::int64_t to_step = step(to.is_packed);
  for (std::size_t block = 0; block < shape.count; ++block) {
    move({from.at(block), from_step}, {to.at(block), to_step}, shape.length, from_offset,
         to_offset);
  }
}

}  // namespace

void move_many_bytes(const std::byte* from, std::byte* to, std::size_t size) {
  (size <= longest_own_copy ? active_kernels().copy() : copy_by_libc)(from, to, size);
}

void move_blocks(const BlockShape& shape, Blocks<const std::byte> from, Blocks<std::byte> to) {
  if (has_padding(shape.element)) {
    move_padded_blocks(shape, from, to);
  } else {
    move_rows(from, to, shape.count, shape.length * size_of(shape.element).value());
  }
}

void add_copy_kernels(KernelSet& kernels) {
  kernels.set(copy_by_libc);
  for (std::uint8_t value = 0; value < KernelSet::scalar_count; ++value) {
    for (std::uint8_t index = 0; index < KernelSet::scalar_count; ++index) {
      const Element element{Scalar{value}, Scalar{index}};
      if (!is_valid(element)) continue;
      kernels.set(replace, element, movers_of(element).replace);
      kernels.set(no_op, element, movers_of(element).no_op);
    }
  }
}

}  // namespace allfold::kernels
