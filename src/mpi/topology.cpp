#include "mpi/topology.hpp"

#include <array>
#include <cstdint>
#include <fstream>
#include <string>
#include <unordered_map>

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

}  // namespace

std::vector<int> find_nodes(MPI_Comm comm) {
  static const std::uint64_t host = host_identity();
  int ranks = 0;
  check(PMPI_Comm_size(comm, &ranks));
  std::vector<std::uint64_t> hosts(ranks);
  check(PMPI_Allgather(&host, 1, MPI_UINT64_T, hosts.data(), 1, MPI_UINT64_T, comm));

  std::unordered_map<std::uint64_t, int> numbers;
  std::vector<int> nodes;
  nodes.reserve(hosts.size());
  for (const std::uint64_t identity : hosts) {
    nodes.push_back(numbers.try_emplace(identity, static_cast<int>(numbers.size())).first->second);
  }
  return nodes;
}

bool all_agree(MPI_Comm comm, bool holds) {
  int everywhere = holds ? 1 : 0;
  check(PMPI_Allreduce(MPI_IN_PLACE, &everywhere, 1, MPI_INT, MPI_MIN, comm));
  return everywhere == 1;
}

}  // namespace allfold::mpi
