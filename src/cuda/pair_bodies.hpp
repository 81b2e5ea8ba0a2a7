#pragma once

#include "cuda/access.hpp"

/// Bodies for pairs. They know their members by size alone, and store each member by itself.
namespace allfold::cuda {

/// Turns the bits of a member into a key. The lower key beats the higher, and equal keys tie.
struct Order {
  std::uint64_t sign;      ///< 0 for an unsigned integer.
  std::uint64_t infinity;  ///< 0 for an integer.
  bool prefers_higher;

  [[nodiscard]] __device__ __forceinline__ std::uint64_t key(std::uint64_t bits) const {
    if (infinity == 0) return prefers_higher ? ~(bits ^ sign) : bits ^ sign;
    constexpr std::uint64_t zero = std::uint64_t{1} << 63;
    const std::uint64_t magnitude = bits & ~sign;
    if (magnitude > infinity) return 0;  // A NaN beats any number.
    return ((bits & sign) != 0) == prefers_higher ? zero + magnitude : zero - magnitude;
  }
};

template <class Value, class Index>
inline constexpr std::size_t pair_width = sizeof(Value) > sizeof(Index) ? sizeof(Value)
                                                                        : sizeof(Index);

/// minloc or maxloc. `Value` and `Index` are unsigned integers of the members' sizes.
template <class Value, class Index>
struct SelectPairs {
  static constexpr std::size_t element_size = widest;

  Order value_order;
  Order index_order;

  __device__ __forceinline__ void operator()(const Strip& strip, Thread thread) const {
    constexpr std::size_t width = pair_width<Value, Index>;
    const bool is_aligned =
        (address_bits(strip.left, strip.blocks) | address_bits(strip.right, strip.blocks) |
         address_bits(strip.out, strip.blocks)) %
            width ==
        0;
    for_each_place(
        strip.blocks, strip.length, thread, [&](std::uint64_t block, std::uint64_t index) {
          const std::byte* left = address(strip.left, block, index * 2 * width);
          const std::byte* right = address(strip.right, block, index * 2 * width);
          const auto left_value = load<Value>(left, is_aligned);
          const auto right_value = load<Value>(right, is_aligned);
          const auto left_index = load<Index>(left + width, is_aligned);
          const auto right_index = load<Index>(right + width, is_aligned);
          const std::uint64_t left_key = value_order.key(left_value);
          const std::uint64_t right_key = value_order.key(right_value);
          const bool left_wins = left_key == right_key
                                     ? index_order.key(left_index) < index_order.key(right_index)
                                     : left_key < right_key;
          std::byte* out = address(strip.out, block, index * 2 * width);
          store(left_wins ? left_value : right_value, out, is_aligned);
          store(left_wins ? left_index : right_index, out + width, is_aligned);
        });
  }
};

/// The members differ in size, and move in words as wide as the smaller, which keeps packed pairs
/// aligned.
template <class Word>
struct MovePairs {
  static constexpr std::size_t element_size = widest;

  struct Spacing {
    std::uint32_t index_offset;
    std::uint32_t extent;
  };

  std::uint32_t value_size;
  std::uint32_t index_size;
  Spacing from;
  Spacing to;

  __device__ __forceinline__ void operator()(const Strip& strip, Thread thread) const {
    const bool is_aligned =
        (address_bits(strip.left, strip.blocks) | address_bits(strip.out, strip.blocks)) %
            sizeof(Word) ==
        0;
    for_each_place(strip.blocks, strip.length, thread,
                   [&](std::uint64_t block, std::uint64_t index) {
                     const std::byte* pair = address(strip.left, block, index * from.extent);
                     std::byte* out = address(strip.out, block, index * to.extent);
                     const auto source = [&](std::uint32_t at) {
                       return pair + (at < value_size ? at : at - value_size + from.index_offset);
                     };
                     const auto target = [&](std::uint32_t at) {
                       return out + (at < value_size ? at : at - value_size + to.index_offset);
                     };
                     // Every such pair has three words or more, and MPI's usual ones have just
                     // three: their loads overlap.
                     Word first[3];
                     for (std::uint32_t word = 0; word < 3; ++word)
                       first[word] = load<Word>(source(word * sizeof(Word)), is_aligned);
                     for (std::uint32_t word = 0; word < 3; ++word)
                       store(first[word], target(word * sizeof(Word)), is_aligned);
                     for (std::uint32_t at = 3 * sizeof(Word); at < value_size + index_size;
                          at += sizeof(Word)) {
                       store(load<Word>(source(at), is_aligned), target(at), is_aligned);
                     }
                   });
  }
};

}  // namespace allfold::cuda
