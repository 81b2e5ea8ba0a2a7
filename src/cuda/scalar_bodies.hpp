#pragma once

#include "cuda/access.hpp"
#include "kernels/scalar_ops.hpp"

/// A body does one thread's part of one strip. Each byte of the output has one writer.
namespace allfold::cuda {

template <BuiltinOp op, class T>
struct Combine {
  static constexpr std::size_t element_size = sizeof(T);

  __device__ __forceinline__ void operator()(const Strip& strip, Thread thread) const {
    constexpr std::size_t lanes = widest / sizeof(T);
    using Vector = Wide<T, lanes>;
    const std::uint64_t bits = address_bits(strip.left, strip.blocks) |
                               address_bits(strip.right, strip.blocks) |
                               address_bits(strip.out, strip.blocks);
    const std::uint64_t vectors = bits % widest == 0 ? strip.length / lanes : 0;
    for_each_place(strip.blocks, vectors, thread, [&](std::uint64_t block, std::uint64_t index) {
      const auto left = load<Vector>(address(strip.left, block, index * widest), true);
      auto result = load<Vector>(address(strip.right, block, index * widest), true);
      for (std::size_t lane = 0; lane < lanes; ++lane)
        result.values[lane] = kernels::scalar::apply<op>(left.values[lane], result.values[lane]);
      store(result, address(strip.out, block, index * widest), true);
    });
    const bool is_aligned = bits % sizeof(T) == 0;
    for_each_place(
        strip.blocks, strip.length - vectors * lanes, thread,
        [&](std::uint64_t block, std::uint64_t index) {
          const std::uint64_t at = vectors * widest + index * sizeof(T);
          store(kernels::scalar::apply<op>(load<T>(address(strip.left, block, at), is_aligned),
                                           load<T>(address(strip.right, block, at), is_aligned)),
                address(strip.out, block, at), is_aligned);
        });
  }
};

struct MoveBytes {
  static constexpr std::size_t element_size = 1;

  __device__ __forceinline__ void operator()(const Strip& strip, Thread thread) const {
    const std::uint64_t bits =
        address_bits(strip.left, strip.blocks) | address_bits(strip.out, strip.blocks);
    std::uint64_t done = 0;
    move_words<Wide<std::uint64_t, 2>>(strip, thread, bits, done);
    move_words<std::uint64_t>(strip, thread, bits, done);
    move_words<std::uint32_t>(strip, thread, bits, done);
    move_words<std::uint16_t>(strip, thread, bits, done);
    move_words<std::uint8_t>(strip, thread, bits, done);
  }

  /// Moves as many whole words as are left in each block, if they are aligned.
  template <class Word>
  __device__ __forceinline__ static void move_words(const Strip& strip, Thread thread,
                                                    std::uint64_t bits, std::uint64_t& done) {
    const std::uint64_t words = bits % sizeof(Word) == 0 ? (strip.length - done) / sizeof(Word) : 0;
    for_each_place(strip.blocks, words, thread, [&](std::uint64_t block, std::uint64_t index) {
      const std::uint64_t at = done + index * sizeof(Word);
      store(load<Word>(address(strip.left, block, at), true), address(strip.out, block, at), true);
    });
    done += words * sizeof(Word);
  }
};

/// Between float and a 16-bit float.
template <class From, class To>
struct Convert {
  static constexpr std::size_t element_size = widest;

  __device__ __forceinline__ void operator()(const Strip& strip, Thread thread) const {
    const bool is_aligned = address_bits(strip.left, strip.blocks) % sizeof(From) == 0 &&
                            address_bits(strip.out, strip.blocks) % sizeof(To) == 0;
    for_each_place(strip.blocks, strip.length, thread,
                   [&](std::uint64_t block, std::uint64_t index) {
                     const auto value = static_cast<float>(
                         load<From>(address(strip.left, block, index * sizeof(From)), is_aligned));
                     std::byte* out = address(strip.out, block, index * sizeof(To));
                     if constexpr (std::same_as<To, float>) {
                       store(value, out, is_aligned);
                     } else {
                       store(To::from_float(value), out, is_aligned);
                     }
                   });
  }
};

}  // namespace allfold::cuda
