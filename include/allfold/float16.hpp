#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

// A GPU converts in one instruction, to the same bits but for the payload of a NaN.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
#define ALLFOLD_CONVERT_ON_GPU(instruction, Result, to, from) \
  if (Result result{}; !std::is_constant_evaluated()) {       \
    asm(instruction " %0, %1;" : to(result) : from);          \
    return {result};                                          \
  }
#else
#define ALLFOLD_CONVERT_ON_GPU(instruction, Result, to, from)
#endif

namespace allfold {

/// An IEEE 754 binary16 number. A storage type: convert to float to compute.
struct Float16 {
  std::uint16_t bits;

  /// Rounds to nearest, ties to even. A NaN stays a NaN.
  static constexpr Float16 from_float(float value) {
    ALLFOLD_CONVERT_ON_GPU("cvt.rn.f16.f32", std::uint16_t, "=h", "f"(value))
    const auto wide = std::bit_cast<std::uint32_t>(value);
    const std::uint32_t magnitude = wide & 0x7fffffffU;
    std::uint32_t narrow = 0x7c00U;
    if (magnitude > 0x7f800000U) {
      narrow = 0x7e00U | ((magnitude >> 13) & 0x3ffU);
    } else if (magnitude < 0x38800000U) {
      // Floats near 0.5 are 2^-24 apart, as subnormal halves are, so the addition rounds for us.
      narrow = std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - 0x3f000000U;
    } else if (magnitude < 0x47800000U) {
      narrow = (magnitude - 0x38000000U + 0xfffU + ((magnitude >> 13) & 1U)) >> 13;
    }
    return {static_cast<std::uint16_t>(((wide >> 16) & 0x8000U) | narrow)};
  }

  explicit constexpr operator float() const {
    ALLFOLD_CONVERT_ON_GPU("cvt.f32.f16", float, "=f", "h"(bits))
    const std::uint32_t magnitude = bits & 0x7fffU;
    std::uint32_t wide = (magnitude << 13) + 0x38000000U;
    if (magnitude >= 0x7c00U) {
      wide |= 0x7f800000U;
    } else if (magnitude < 0x400U) {
      wide = std::bit_cast<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
    }
    return std::bit_cast<float>(wide | ((bits & 0x8000U) << 16));
  }
};

/// The upper half of a float. A storage type: convert to float to compute.
struct BFloat16 {
  std::uint16_t bits;

  /// Rounds to nearest, ties to even. A NaN stays a NaN.
  static constexpr BFloat16 from_float(float value) {
    ALLFOLD_CONVERT_ON_GPU("cvt.rn.bf16.f32", std::uint16_t, "=h", "f"(value))
    const auto wide = std::bit_cast<std::uint32_t>(value);
    const bool is_nan = (wide & 0x7fffffffU) > 0x7f800000U;
    const std::uint32_t rounded = is_nan ? wide | 0x400000U : wide + 0x7fffU + ((wide >> 16) & 1U);
    return {static_cast<std::uint16_t>(rounded >> 16)};
  }

  explicit constexpr operator float() const {
    return std::bit_cast<float>(std::uint32_t{bits} << 16);
  }
};

}  // namespace allfold

#undef ALLFOLD_CONVERT_ON_GPU
