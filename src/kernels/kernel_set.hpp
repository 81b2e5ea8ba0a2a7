#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "allfold/element.hpp"
#include "allfold/op.hpp"
#include "kernels/sum_kernels.hpp"

namespace allfold::kernels {

/// Sets `out[i] = left[i] OP right[i]` over plain arrays of one element, at any alignment.
/// `out` may be `left` or `right`. It stores to no padding and reads nothing past the last member.
using ArrayKernel = void (*)(const std::byte* left, const std::byte* right, std::byte* out,
                             std::size_t count);

/// Elements, or blocks of them, that lie `stride` bytes apart.
template <class Byte>
struct Strided {
  Byte* first;
  std::int64_t stride;

  [[nodiscard]] Byte* at(std::size_t index) const {
    return first + static_cast<std::int64_t>(index) * stride;
  }
};

/// As `ArrayKernel`, for elements with holes between them, which it neither reads nor writes.
using StridedKernel = void (*)(Strided<const std::byte> left, Strided<const std::byte> right,
                               Strided<std::byte> out, std::size_t count);

/// Copies `size` bytes, of which there are at least 256, to a place that does not overlap them.
using CopyKernel = void (*)(const std::byte* from, std::byte* to, std::size_t size);

/// The kernels of one target.
class KernelSet {
 public:
  static constexpr std::size_t op_count = static_cast<std::size_t>(no_op) + 1;
  static constexpr std::size_t scalar_count = static_cast<std::size_t>(Scalar::byte) + 1;

  explicit KernelSet(std::string_view name) : name_{name} {}

  [[nodiscard]] std::string_view name() const { return name_; }

  /// Null if the op does not support the element. Both must be in range.
  [[nodiscard]] ArrayKernel array(BuiltinOp op, Element element) const {
    return arrays_[slot(op, element)];
  }
  /// Null unless this target has a kernel of its own for the case.
  [[nodiscard]] StridedKernel strided(BuiltinOp op, Element element) const {
    return element.is_pair() ? nullptr : strided_[slot(op, element)];
  }

  [[nodiscard]] CopyKernel copy() const { return copy_; }
  [[nodiscard]] const SumKernels& sums() const { return sums_; }
  [[nodiscard]] SumKernels& sums() { return sums_; }

  void set(BuiltinOp op, Element element, ArrayKernel kernel) {
    arrays_[slot(op, element)] = kernel;
  }
  void set(BuiltinOp op, Scalar scalar, StridedKernel kernel) {
    strided_[slot(op, {scalar})] = kernel;
  }
  void set(CopyKernel kernel) { copy_ = kernel; }

 private:
  static constexpr std::size_t slot(BuiltinOp op, Element element) {
    const auto row = static_cast<std::size_t>(element.index) * scalar_count +
                     static_cast<std::size_t>(element.value);
    return row * op_count + static_cast<std::size_t>(op);
  }

  std::string_view name_;
  std::array<ArrayKernel, scalar_count * scalar_count * op_count> arrays_{};
  std::array<StridedKernel, scalar_count * op_count> strided_{};
  CopyKernel copy_ = nullptr;
  SumKernels sums_{};
};

/// The kernels of a target, by its name in ALLFOLD_SIMD. They last as long as the process.
/// Throws `invalid_setting` if the name is unknown or this CPU lacks the target.
const KernelSet& kernels_for(std::string_view target);

/// The kernels that ALLFOLD_SIMD asks for.
const KernelSet& configured_kernels();

/// `configured_kernels`, looked up once.
inline const KernelSet& active_kernels() {
  static const KernelSet& kernels = configured_kernels();
  return kernels;
}

}  // namespace allfold::kernels
