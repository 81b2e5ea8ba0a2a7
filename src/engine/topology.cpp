#include "engine/topology.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <numeric>
#include <string_view>
#include <unordered_map>

#include "core/settings.hpp"
#include "engine/agreement.hpp"
#include "node/relax.hpp"

namespace allfold::engine {
namespace {

/// A machine's name, and the cores that a process may use there.
struct Cores {
  std::array<char, 64> machine;
  std::array<cpu_set_t, 8> allowed;
};

struct Whereabouts {
  std::uint64_t host;
  std::uint64_t cores;  ///< A hash. Pretend nodes play no part in it.
};

/// The number of a rank's pretend node, or 0.
std::uint64_t pretend_node_of(int rank) {
  const std::vector<int>& sizes = settings().pretend_nodes;
  if (sizes.empty()) return 0;
  const std::int64_t period = std::accumulate(sizes.begin(), sizes.end(), std::int64_t{0});
  std::uint64_t node = rank / period * sizes.size();
  for (std::int64_t rest = rank % period; rest >= sizes[node % sizes.size()]; ++node) {
    rest -= sizes[node % sizes.size()];
  }
  return node;
}

}  // namespace

// Containers on two machines may have one host name, so the kernel's boot id is part of this.
std::uint64_t identify_host(const std::string& name, int rank_in_job) {
  std::string boot;
  std::ifstream{"/proc/sys/kernel/random/boot_id"} >> boot;
  return std::hash<std::string>{}(boot + name) + pretend_node_of(rank_in_job);
}

std::vector<int> find_nodes(const Startup& startup) {
  Cores cores{};
  gethostname(cores.machine.data(), cores.machine.size());
  sched_getaffinity(0, sizeof cores.allowed, cores.allowed.data());
  Whereabouts own{0,
                  std::hash<std::string_view>{}({reinterpret_cast<char*>(&cores), sizeof cores})};
  std::vector<Whereabouts> all;
  allocate_everywhere(startup, [&] {
    own.host = startup.host();
    all.resize(startup.ranks());
  });
  startup.allgather(std::as_bytes(std::span{&own, 1}), all.data());
  if (std::ranges::count(all, own.cores, &Whereabouts::cores) >
      CPU_COUNT_S(sizeof cores.allowed, cores.allowed.data())) {
    node::is_crowded = true;
  }

  std::vector<int> nodes;
  allocate_everywhere(startup, [&] {
    std::unordered_map<std::uint64_t, int> numbers;
    nodes.reserve(all.size());
    for (const Whereabouts& other : all)
      nodes.push_back(
          numbers.try_emplace(other.host, static_cast<int>(numbers.size())).first->second);
  });
  return nodes;
}

}  // namespace allfold::engine
