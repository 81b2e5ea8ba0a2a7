#include "kernels/target.hpp"

#include <fmt/format.h>
#include <hwy/targets.h>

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

bool is_available(const Target& target) {
  static const std::int64_t usable = hwy::SupportedTargets() & HWY_TARGETS;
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
