#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <limits>
#include <type_traits>
#include <utility>

namespace allfold {

/// docs/cpp.md says which types each op takes, and what it does at the edges.
enum class BuiltinOp : std::uint8_t {
  sum,
  prod,
  min,
  max,
  logical_and,
  logical_or,
  logical_xor,
  bit_and,
  bit_or,
  bit_xor,
  minloc,
  maxloc,
  replace,  ///< Gives the left operand.
  no_op,    ///< Gives the right operand.
};

using enum BuiltinOp;

/// The sum divided by the number of ranks, for floats in allreduce, reduce and reduce_scatter.
inline constexpr struct Average {
} avg;

/// An associative operation of the user's own.
struct UserOp {
  /// Sets `inout[i] = in[i] OP inout[i]` for `count` items, laid out as the caller's type says.
  std::function<void(const void* in, void* inout, std::size_t count)> apply;
  /// If false, operands are combined in rank order.
  bool commutes = false;
  /// The most items that one call of `apply` may be given.
  std::size_t max_count = std::numeric_limits<std::size_t>::max();
  /// The extent of the type that `apply` expects, which every call checks. 0 accepts any.
  std::size_t item_extent = 0;
};

enum class Commutes : bool { no, yes };

/// Makes an op from `T function(T left, T right)`.
template <class T, class Function>
  requires std::is_trivially_copyable_v<T> && std::is_invocable_r_v<T, const Function&, T, T>
UserOp make_op(Function function, Commutes commutes = Commutes::no) {
  auto apply = [function = std::move(function)](const void* in, void* inout, std::size_t count) {
    // Items are copied out and in, because Allfold's own buffers may be less aligned than T.
    const auto load = [](const void* items, std::size_t index) {
      std::array<std::byte, sizeof(T)> item;
      std::memcpy(item.data(), static_cast<const std::byte*>(items) + index * sizeof(T), sizeof(T));
      return std::bit_cast<T>(item);
    };
    for (std::size_t i = 0; i < count; ++i) {
      const T result = function(load(in, i), load(inout, i));
      std::memcpy(static_cast<std::byte*>(inout) + i * sizeof(T), &result, sizeof(T));
    }
  };
  return {
      .apply = std::move(apply), .commutes = commutes == Commutes::yes, .item_extent = sizeof(T)};
}

}  // namespace allfold
