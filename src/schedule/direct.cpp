#include "schedule/algorithms.hpp"

// Each share travels straight between its owner and its other end, so no third rank needs its size.
namespace allfold::schedule {
namespace {

/// How many peers a root serves at once when their shares pass through slots.
constexpr int direct_batch = 7;

void copy_own_share(const Task& task, Value room) {
  const Value source = task.source.part({task.team.self(), 1});
  const Value sink = task.sink.part(source.chunks);
  if (task.steps.overlap(source, sink)) return;
  task.steps.copy(task.steps.read(source, task.steps.target(sink, room)), sink);
}

}  // namespace

/// Operands arrive from the members below, going down, and then from the top, going down. Each of
/// the two runs is folded from its right end, so order is kept.
void reduce_scatter_directly(const Task& task) {
  Builder& steps = task.steps;
  const int self = task.team.self();
  const Value sink = task.sink.part({self, 1});
  const Value room = steps.spare(sink.chunks);
  const Value above = steps.spare(sink.chunks);
  const Value work = steps.target(sink, steps.spare(sink.chunks));
  const Value turns = steps.spare({0, 2});
  Value below = steps.read(task.source.part(sink.chunks), work);
  for (int distance = 1; distance < task.team.size(); ++distance) {
    const int to = task.team.after(distance);
    const int from = task.team.after(-distance);
    task.send(steps.read(task.source.part({to, 1}), turns.part({distance % 2, 1})), to);
    if (from < self) {
      below = task.fold_in(below, from, true, work, room);
    } else if (from == task.team.size() - 1) {
      task.receive(above, from);
    } else {
      task.receive(room, from);
      steps.combine(room, above, above);
    }
  }
  if (self + 1 < task.team.size()) steps.combine(below, above, work);
  steps.copy(work, sink);
}

void gather_directly(const Task& task) {
  Builder& steps = task.steps;
  const Team& team = task.team;
  const Value room = steps.spare({0, 1});
  if (team.self() != team.root()) {
    task.send(steps.read(task.source.part({team.self(), 1}), room), team.root());
    return;
  }
  copy_own_share(task, room);
  const Value rooms = steps.spare({0, std::min(direct_batch, team.size() - 1)});
  const auto sink = [&](int distance) { return task.sink.part({team.after(distance), 1}); };
  const auto landing = [&](int distance) {
    return steps.target(sink(distance), rooms.part({distance % rooms.chunks.count, 1}));
  };
  for (int distance = 1; distance < team.size() + rooms.chunks.count; ++distance) {
    if (const int done = distance - rooms.chunks.count; done >= 1) {
      steps.copy(landing(done), sink(done));
    }
    if (distance < team.size()) task.receive(landing(distance), team.after(distance));
  }
}

void scatter_directly(const Task& task) {
  Builder& steps = task.steps;
  const Team& team = task.team;
  const Value room = steps.spare({0, 1});
  if (team.self() != team.root()) {
    const Value sink = task.sink.part({team.self(), 1});
    task.receive(steps.target(sink, room), team.root());
    steps.copy(steps.target(sink, room), sink);
    return;
  }
  const Value rooms = steps.spare({0, std::min(direct_batch, team.size() - 1)});
  for (int distance = 1; distance < team.size(); ++distance) {
    const int member = team.after(distance);
    const Value slot = rooms.part({distance % rooms.chunks.count, 1});
    task.send(steps.read(task.source.part({member, 1}), slot), member);
  }
  copy_own_share(task, room);
}

}  // namespace allfold::schedule
