#include "engine/topology.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <string_view>
#include <unordered_map>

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

}  // namespace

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
