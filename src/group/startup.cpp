#include "group/startup.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "engine/topology.hpp"

namespace allfold::group {
namespace {

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

}  // namespace

Members::Members(int rank, int ranks, int rank_in_job)
    : Startup{rank, ranks}, host_{engine::identify_host(host_name(), rank_in_job)} {}

void Members::keep_lowest(std::span<std::int64_t> values) const {
  std::vector<std::int64_t> all(values.size() * ranks());
  gather(std::as_bytes(values), all.data());
  for (std::size_t at = 0; at < all.size(); ++at)
    values[at % values.size()] = std::min(values[at % values.size()], all[at]);
}

}  // namespace allfold::group
