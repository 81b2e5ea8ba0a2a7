#include "node/grid.hpp"

#include <fmt/ranges.h>
#include <hwloc.h>

#include <algorithm>
#include <iterator>
#include <memory>
#include <numeric>
#include <sstream>

namespace allfold::node {
namespace {

/// The greatest length that divides every run of ranks with equal keys.
int common_run(std::span<const int> order, const auto& key_of) {
  int common = 0;
  for (std::size_t end = 1; end <= order.size(); ++end) {
    if (end == order.size() || key_of(order[end]) != key_of(order[end - 1]))
      common = std::gcd(common, static_cast<int>(end));
  }
  return common;
}

using Machine = std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)>;

Machine load_machine() {
  hwloc_topology_t machine = nullptr;
  if (hwloc_topology_init(&machine) != 0) return {nullptr, nullptr};
  Machine owned{machine, hwloc_topology_destroy};
  // Ranks may be in different control groups, and must number the domains alike. And hwloc's
  // x86 back end would move this thread over every core.
  hwloc_topology_set_flags(
      machine, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED | HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING);
  if (hwloc_topology_load(machine) != 0) owned.reset();
  return owned;
}

}  // namespace

std::string cpu_name() {
  const Machine machine = load_machine();
  hwloc_obj_t package =
      machine ? hwloc_get_obj_by_type(machine.get(), HWLOC_OBJ_PACKAGE, 0) : nullptr;
  const auto fact = [&](const char* name) {
    const char* value = package != nullptr ? hwloc_obj_get_info_by_name(package, name) : nullptr;
    std::istringstream words{value != nullptr ? value : ""};
    return fmt::format(
        "{}",
        fmt::join(std::vector<std::string>{std::istream_iterator<std::string>{words}, {}}, " "));
  };
  if (!fact("CPUPart").empty())
    return fmt::format("Arm ({}, part {})", fact("CPUImplementer"), fact("CPUPart"));
  if (fact("CPUModel").empty()) return "an unnamed CPU";
  return fmt::format("{} (family {}, model {})", fact("CPUModel"), fact("CPUFamilyNumber"),
                     fact("CPUModelNumber"));
}

Domains domains_of(hwloc_topology* machine, const hwloc_bitmap_s* cores) {
  const auto index_of = [&](hwloc_obj_type_t type) {
    for (hwloc_obj_t each = nullptr;
         (each = hwloc_get_next_obj_by_type(machine, type, each)) != nullptr;) {
      if (hwloc_bitmap_isincluded(cores, each->cpuset) != 0)
        return static_cast<int>(each->logical_index);
    }
    return -1;
  };
  return {index_of(HWLOC_OBJ_NUMANODE), index_of(HWLOC_OBJ_L3CACHE)};
}

Domains own_domains() {
  static const Domains domains = []() -> Domains {
    const Machine machine = load_machine();
    const std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)> cores{hwloc_bitmap_alloc(),
                                                                          hwloc_bitmap_free};
    if (!machine || !cores ||
        hwloc_get_cpubind(machine.get(), cores.get(), HWLOC_CPUBIND_THREAD) != 0)
      return {};
    return domains_of(machine.get(), cores.get());
  }();
  return domains;
}

Grid::Grid(std::span<const Domains> ranks, int own_rank) : order_(ranks.size()) {
  const auto domains_at = [&](int rank) { return ranks[rank]; };
  std::iota(order_.begin(), order_.end(), 0);
  std::ranges::stable_sort(order_, {}, domains_at);
  own_position_ = static_cast<int>(std::ranges::find(order_, own_rank) - order_.begin());
  const int in_cache = common_run(order_, domains_at);
  const int in_memory = common_run(order_, [&](int rank) { return ranks[rank].memory; });
  for (const int length :
       {in_cache, in_memory / in_cache, static_cast<int>(ranks.size()) / in_memory}) {
    if (length > 1) dimensions_.push_back(length);
  }
}

std::size_t Grid::flags_awaited() const {
  return 2 * (std::reduce(dimensions_.begin(), dimensions_.end()) - dimensions_.size());
}

}  // namespace allfold::node
