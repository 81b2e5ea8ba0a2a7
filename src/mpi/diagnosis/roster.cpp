#include "mpi/diagnosis/roster.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace allfold::mpi::diagnosis {
namespace {

std::string list_ranks(std::span<const int> processes, int first) {
  constexpr int most_runs = 32;
  std::string text = processes.size() == 1 ? "rank " : "ranks ";
  std::size_t begin = 0;
  for (int run = 0; run < most_runs && begin < processes.size(); ++run) {
    std::size_t end = begin + 1;
    while (end < processes.size() && processes[end] == processes[end - 1] + 1) ++end;
    text += fmt::format("{}{}", run == 0 ? "" : ", ", processes[begin] - first);
    if (end - begin > 1) text += fmt::format("-{}", processes[end - 1] - first);
    begin = end;
  }
  if (begin < processes.size()) text += fmt::format(" and {} more", processes.size() - begin);
  return text;
}

}  // namespace

std::string Roster::name(std::span<const int> processes) const {
  if (remote_.size == 0) return list_ranks(processes, 0);
  const int border = std::max(local_.first, remote_.first);
  const auto cut = std::ranges::lower_bound(processes, border) - processes.begin();
  const std::span first = processes.first(cut);
  const std::span second = processes.subspan(cut);
  return fmt::format("{}{}{}", first.empty() ? "" : list_ranks(first, 0) + " of group A",
                     first.empty() || second.empty() ? "" : " and ",
                     second.empty() ? "" : list_ranks(second, border) + " of group B");
}

}  // namespace allfold::mpi::diagnosis
