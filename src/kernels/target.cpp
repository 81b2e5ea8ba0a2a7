#include "kernels/target.hpp"

#include <fmt/ranges.h>
#include <hwy/targets.h>

#if HWY_ARCH_X86
#include <cpuid.h>
#elif HWY_ARCH_ARM_A64
#include <sys/auxv.h>
#endif

#include <algorithm>
#include <mutex>
#include <optional>

#include "core/error.hpp"
#include "core/settings.hpp"
#include "kernels/move.hpp"
#include "kernels/reference.hpp"
#include "kernels/reference_sums.hpp"
#include "kernels/simd.hpp"

namespace allfold::kernels {
namespace {

struct Target {
  std::string_view name;
  std::optional<SimdTarget> simd;
  std::int64_t highway_bit = 0;
};

/// Best first.
constexpr auto targets = std::to_array<Target>({
    {"avx512", SimdTarget::avx512, HWY_AVX3},
    {"avx2", SimdTarget::avx2, HWY_AVX2},
    {"sse4", SimdTarget::sse4, HWY_SSE4},
    {"neon", SimdTarget::neon, HWY_NEON},
    {"reference"},
});

/// The targets whose instructions this CPU has. Highway's library would tell, but loading it takes
/// milliseconds, and the drop-in is loaded into every process that a program starts.
std::int64_t targets_of_this_cpu() {
#if HWY_ARCH_X86
  __builtin_cpu_init();
  std::array<unsigned, 4> words{};
  auto& [eax, ebx, ecx, edx] = words;
  const bool f16c = __get_cpuid(1, &eax, &ebx, &ecx, &edx) != 0 && (ecx & bit_F16C) != 0;
  const bool sse4 = __builtin_cpu_supports("sse4.2") && __builtin_cpu_supports("pclmul") &&
                    __builtin_cpu_supports("aes");
  const bool avx2 = sse4 && f16c && __builtin_cpu_supports("avx2") &&
                    __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi") &&
                    __builtin_cpu_supports("bmi2");
  const bool avx512 = avx2 && __builtin_cpu_supports("avx512f") &&
                      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512cd");
  return (sse4 ? HWY_SSE4 : 0) | (avx2 ? HWY_AVX2 : 0) | (avx512 ? HWY_AVX3 : 0);
#elif HWY_ARCH_ARM_A64
  return HWY_STATIC_TARGET | ((getauxval(AT_HWCAP) & HWCAP_AES) != 0 ? HWY_NEON : 0);
#else
  return HWY_STATIC_TARGET;
#endif
}

bool is_available(const Target& target) {
  static const std::int64_t usable = targets_of_this_cpu() & HWY_TARGETS;
  return !target.simd || (usable & target.highway_bit) != 0;
}

const Target& target_named(std::string_view name) {
  if (name == "auto") return *std::ranges::find_if(targets, is_available);
  const auto* target = std::ranges::find(targets, name, &Target::name);
  if (target == targets.end() || !is_available(*target)) {
    fail(ErrorCode::invalid_setting, "ALLFOLD_SIMD is '{}', {}; the choices here are auto, {}",
         name, target == targets.end() ? "which is not a target" : "which this CPU or build lacks",
         fmt::format("{}", fmt::join(available_targets(), ", ")));
  }
  return *target;
}

void fill(KernelSet& kernels, const Target& target) {
  add_reference_kernels(kernels);
  add_reference_sums(kernels);
  add_copy_kernels(kernels);
  if (!target.simd) return;
  add_simd_scalars(*target.simd, kernels);
  add_simd_sums(*target.simd, kernels);
  add_simd_pairs(*target.simd, kernels);
  add_simd_mpi_pairs(*target.simd, kernels);
}

}  // namespace

const KernelSet& kernels_for(std::string_view target) {
  // Nothing here has a destructor to run: a program may call MPI from an exit handler.
  static std::array<std::once_flag, targets.size()> filled;
  static std::array<std::optional<KernelSet>, targets.size()> sets;
  const Target& chosen = target_named(target);
  const auto row = static_cast<std::size_t>(&chosen - targets.data());
  std::call_once(filled[row], [&] { fill(sets[row].emplace(chosen.name), chosen); });
  return *sets[row];  // NOLINT(bugprone-unchecked-optional-access)
}

std::optional<SimdTarget> simd_target_named(std::string_view name) {
  return target_named(name).simd;
}

const KernelSet& configured_kernels() { return kernels_for(settings().simd); }

std::string_view active_target() { return active_kernels().name(); }

std::vector<std::string_view> available_targets() {
  std::vector<std::string_view> names;
  for (const Target& target : targets) {
    if (is_available(target)) names.push_back(target.name);
  }
  return names;
}

}  // namespace allfold::kernels
