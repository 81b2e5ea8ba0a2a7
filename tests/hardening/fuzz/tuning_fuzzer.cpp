// The libFuzzer target for tuning tables. One that is taken must survive being written and read
// again, and each of its rules must give a schedule.
#include <cstdlib>

#include "schedule/tuning.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace allfold;
  using namespace allfold::schedule;
  Tuning table;
  try {
    table = parse_tuning({reinterpret_cast<const char*>(data), size});
  } catch (const Error& error) {
    if (error.code() != ErrorCode::invalid_setting) throw;
    return 0;
  }
  const std::string text = to_text(table);
  if (to_text(parse_tuning(text)) != text) std::abort();
  const NodeMap map{std::vector{0, 0, 1, 2, 2}};
  for (const Rule& rule : table.rules) {
    if (table.rule_for(rule.kind, Bytes{rule.most}) != &rule) std::abort();
    const Problem problem{.kind = rule.kind, .units = Count{std::min(rule.least, 1UL << 40)}};
    build(choose(problem, map, table.wish_for(problem)).shape, map, 0, {});
  }
  return 0;
}
