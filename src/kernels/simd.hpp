#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "kernels/kernel_set.hpp"

namespace allfold::kernels {

enum class SimdTarget : std::uint8_t { avx512, avx2, sse4, neon };

/// For a name that ALLFOLD_SIMD takes. The reference is no SIMD target.
std::optional<SimdTarget> simd_target_named(std::string_view name);

/// Each of these replaces some reference kernels with those of a target that this CPU has.
void add_simd_scalars(SimdTarget target, KernelSet& kernels);
void add_simd_pairs(SimdTarget target, KernelSet& kernels);
void add_simd_mpi_pairs(SimdTarget target, KernelSet& kernels);
void add_simd_sums(SimdTarget target, KernelSet& kernels);

}  // namespace allfold::kernels

/// The version of `function` for a target that was compiled. Highway's own dispatch follows one
/// global choice, which other users of Highway in the process share.
#define ALLFOLD_FOR_TARGET(target, function) \
  ALLFOLD_FOR_TARGET_AS(void(KernelSet&), target, function)
#define ALLFOLD_FOR_TARGET_AS(Signature, target, function)                             \
  std::array<std::add_pointer_t<Signature>, 4>{                                        \
      HWY_CHOOSE_AVX3(function), HWY_CHOOSE_AVX2(function), HWY_CHOOSE_SSE4(function), \
      HWY_CHOOSE_NEON(function)}                                                       \
      .at(static_cast<std::size_t>(target))

/// Whether the target that Highway is compiling now is one of ours.
#define ALLFOLD_IS_SIMD_TARGET (HWY_TARGET & (HWY_AVX3 | HWY_AVX2 | HWY_SSE4 | HWY_NEON))
