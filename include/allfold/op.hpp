#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <type_traits>
#include <utility>

namespace allfold {

/// docs/operations.md says which types each op takes, and what it does at the edges.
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
    const auto* left = static_cast<const T*>(in);
    auto* right = static_cast<T*>(inout);
    for (std::size_t i = 0; i < count; ++i) right[i] = function(left[i], right[i]);
  };
  return {
      .apply = std::move(apply), .commutes = commutes == Commutes::yes, .item_extent = sizeof(T)};
}

}  // namespace allfold
