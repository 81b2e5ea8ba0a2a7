#include "mpi/topology.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <numeric>
#include <string>
#include <unordered_map>

#include "core/settings.hpp"
#include "mpi/status.hpp"

namespace allfold::mpi {
namespace {

/// Containers on two machines may have one host name, so the kernel's boot id is part of this.
std::uint64_t host_identity() {
  std::array<char, MPI_MAX_PROCESSOR_NAME> name{};
  int length = 0;
  check(PMPI_Get_processor_name(name.data(), &length));
  std::string boot;
  std::ifstream{"/proc/sys/kernel/random/boot_id"} >> boot;
  return std::hash<std::string>{}(boot + name.data());
}

/// This process's rank in the job. A program that uses sessions has no world to ask.
int rank_in_job() {
  int rank = getpid();
  if (world_is_running()) {
    check(PMPI_Comm_rank(MPI_COMM_WORLD, &rank));
    return rank;
  }
  for (const char* name : {"PMIX_RANK", "PMI_RANK"}) {
    if (const char* text = std::getenv(name))
      return static_cast<int>(std::clamp(std::strtol(text, nullptr, 10), 0L, long{INT_MAX}));
  }
  return rank;
}

/// The number of this process's pretend node, or 0.
std::uint64_t pretend_node() {
  const std::vector<int>& sizes = settings().pretend_nodes;
  if (sizes.empty()) return 0;
  const std::int64_t period = std::accumulate(sizes.begin(), sizes.end(), std::int64_t{0});
  const int rank = rank_in_job();
  std::uint64_t node = rank / period * sizes.size();
  for (std::int64_t rest = rank % period; rest >= sizes[node % sizes.size()]; ++node) {
    rest -= sizes[node % sizes.size()];
  }
  return node;
}

}  // namespace

std::vector<int> find_nodes(MPI_Comm comm) {
  int ranks = 0;
  check(PMPI_Comm_size(comm, &ranks));
  std::uint64_t host = 0;
  std::vector<std::uint64_t> hosts;
  allocate_everywhere(comm, [&] {
    static const std::uint64_t identity = host_identity() + pretend_node();
    host = identity;
    hosts.resize(ranks);
  });
  check(PMPI_Allgather(&host, 1, MPI_UINT64_T, hosts.data(), 1, MPI_UINT64_T, comm));

  std::vector<int> nodes;
  allocate_everywhere(comm, [&] {
    std::unordered_map<std::uint64_t, int> numbers;
    nodes.reserve(hosts.size());
    for (const std::uint64_t other : hosts)
      nodes.push_back(numbers.try_emplace(other, static_cast<int>(numbers.size())).first->second);
  });
  return nodes;
}

}  // namespace allfold::mpi
