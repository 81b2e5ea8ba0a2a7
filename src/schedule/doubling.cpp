#include "schedule/algorithms.hpp"
#include "schedule/cube.hpp"

namespace allfold::schedule {

void allreduce_by_doubling(const Part& part) {
  allreduce_on_cube(part, [&](const Cube& cube, Value own, Value work, Value room) {
    for (int bit = 1; bit < cube.corners(); bit *= 2) {
      part.send(own, cube.partner(bit));
      own = part.fold_in(own, cube.partner(bit), cube.is_upper(bit), work, room);
    }
  });
}

void spread_to_all(const Part& part, FunctionRef<Value(Range)> held_by, int complete) {
  const int size = part.members.size();
  const int self = part.members.self();
  const auto for_each_run = [&](int first, int count, const auto& transfer) {
    const int before_end = std::min(count, size - first);
    for (const Range run : {Range{first, before_end}, Range{0, count - before_end}}) {
      if (run.count != 0 && held_by(run).chunks.count != 0) transfer(held_by(run));
    }
  };
  const bool is_cube = std::has_single_bit(static_cast<unsigned>(size));
  for (int held = 1; held < size; held *= 2) {
    const int to = is_cube ? self ^ held : part.members.after(-held);
    const int from = is_cube ? to : part.members.after(held);
    const int count = std::min(held, size - held);
    if (to != complete)
      for_each_run(is_cube ? self & -held : self, count,
                   [&](Value value) { part.send(value, to); });
    if (self != complete)
      for_each_run(is_cube ? from & -held : from, count,
                   [&](Value value) { part.receive(value, from); });
  }
}

void allgather_by_doubling(const Part& part) {
  Builder& steps = part.steps;
  const Value all = steps.target(part.sink, steps.spare(part.sink.chunks));
  const auto held_by = [&](Range members) { return all.part(part.members.shares_of(members)); };
  const Value own = held_by({part.members.self(), 1});
  steps.copy(part.source.part(own.chunks), own);
  spread_to_all(part, held_by, -1);
  steps.copy(all, part.sink);
}

}  // namespace allfold::schedule
