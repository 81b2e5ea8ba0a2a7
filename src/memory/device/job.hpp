#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "allfold/element.hpp"
#include "allfold/op.hpp"

namespace allfold::memory {

/// One kernel launch, as plain data. Addresses have any alignment, and all sizes are already
/// checked. A kernel touches the members of the elements and nothing else: no hole and no padding,
/// except that it may read padding that lies between two members of one block.
struct DeviceJob {
  enum class Work : std::uint8_t {
    combine,     ///< `out = left OP right`. `out` may be either operand. The op is not replace or
                 ///< no_op.
    move_bytes,  ///< From `left` to `out`. An element is a byte.
    move_pairs,  ///< From `left` to `out`, for pairs with padding.
    widen,       ///< From 16-bit floats at `left` to float32 at `out`.
    narrow,      ///< From float32 at `left` to 16-bit floats at `out`, to nearest even.
    add_reproducibly,  ///< The `left` of all strips into their common `out`, which may be one of
                       ///< them.
  };

  struct Operand {
    std::byte* first;
    std::int64_t stride;  ///< From one block to the next, in bytes.
  };

  /// `blocks` plain arrays of `length` elements each. Neither is 0.
  struct Strip {
    Operand left;
    Operand right;
    Operand out;
    std::uint64_t blocks;
    std::uint64_t length;
  };

  /// A job is a kernel's argument, and those are limited to 4 KiB.
  static constexpr std::size_t max_strips = 48;

  Work work;
  BuiltinOp op = no_op;
  Element element;
  /// For `move_pairs`: whether the pairs of that operand follow each other without padding.
  bool left_is_packed = false;
  bool out_is_packed = false;
  std::uint32_t strip_count = 0;
  std::array<Strip, max_strips> strips;
};

/// Whether a device has arithmetic for the element. It can move any.
constexpr bool device_computes(Element element) {
  const auto is_native = [](Scalar scalar) {
    return scalar != Scalar::long_double && scalar != Scalar::float128 &&
           scalar != Scalar::complex_long_double && scalar != Scalar::complex256;
  };
  return is_native(element.value) && is_native(element.index);
}

}  // namespace allfold::memory
