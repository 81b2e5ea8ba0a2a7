#include "schedule/tuning.hpp"

#include <algorithm>

namespace allfold::schedule {

const Rule* Tuning::rule_for(Collective kind, Bytes block) const {
  const auto rule =
      std::ranges::lower_bound(rules, std::pair{kind, block.value()}, {},
                               [](const Rule& row) { return std::pair{row.kind, row.most}; });
  return rule != rules.end() && rule->kind == kind && rule->least <= block.value() ? &*rule
                                                                                   : nullptr;
}

Override Tuning::wish_for(const Problem& problem) const {
  if (problem.shares_vary || problem.required) return {};
  const Rule* rule = rule_for(problem.kind, problem.units * problem.unit_size);
  return rule != nullptr ? rule->wish : Override{};
}

void require_origin(const Origin& table, const Origin& here) {
  const auto require = [](bool fits, const char* fault, std::string_view then,
                          std::string_view now) {
    if (fits) return;
    fail(ErrorCode::invalid_setting,
         "the table is {} '{}', but this is '{}'. Run `allfold tune` again", fault, then, now);
  };
  require(table.mpi == here.mpi, "foreign: it is for the MPI", table.mpi, here.mpi);
  require(table.cpu == here.cpu, "foreign: it is for the CPU", table.cpu, here.cpu);
}

}  // namespace allfold::schedule
