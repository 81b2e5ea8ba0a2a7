#include "engine/topology.hpp"

#include <unordered_map>

#include "engine/agreement.hpp"

namespace allfold::engine {

std::vector<int> find_nodes(const Startup& startup) {
  std::uint64_t host = 0;
  std::vector<std::uint64_t> hosts;
  allocate_everywhere(startup, [&] {
    host = startup.host();
    hosts.resize(startup.ranks());
  });
  startup.allgather(std::as_bytes(std::span{&host, 1}), hosts.data());

  std::vector<int> nodes;
  allocate_everywhere(startup, [&] {
    std::unordered_map<std::uint64_t, int> numbers;
    nodes.reserve(hosts.size());
    for (const std::uint64_t other : hosts)
      nodes.push_back(numbers.try_emplace(other, static_cast<int>(numbers.size())).first->second);
  });
  return nodes;
}

}  // namespace allfold::engine
