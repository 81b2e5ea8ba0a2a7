#include "schedule/algorithms.hpp"

namespace allfold::schedule {
namespace {

/// The log-step scan of `own` among the members from `first` on. After the round at distance `d`,
/// a member holds the fold of up to `2 * d` operands that end with its own.
void scan_in_log_steps(const Task& task, int first, Value own, Value work, Value room) {
  const int self = task.team.self();
  for (int distance = 1; distance < task.team.size() - first; distance *= 2) {
    if (self + distance < task.team.size()) task.send(own, self + distance);
    if (self - distance >= first) own = task.fold_in(own, self - distance, true, work, room);
  }
  task.steps.copy(own, task.sink);
}

}  // namespace

void scan_by_doubling(const Task& task) {
  Builder& steps = task.steps;
  const Value room = steps.spare(task.source.chunks);
  const Value work = steps.target(task.sink, steps.spare(task.source.chunks));
  scan_in_log_steps(task, 0, steps.read(task.source, work), work, room);
}

/// Every operand moves up by one member, and is then scanned.
void exscan_by_doubling(const Task& task) {
  Builder& steps = task.steps;
  const int self = task.team.self();
  const bool passes_on = self + 1 < task.team.size();
  const Value room = steps.spare(task.source.chunks);
  const Value spare = steps.spare(task.source.chunks);
  if (passes_on) task.send(steps.read(task.source, room), self + 1);
  if (self == 0) return;
  // To receive over what is being sent, each member would have to wait for the next.
  const bool is_taken = passes_on && steps.overlap(task.source, task.sink);
  const Value work = is_taken ? spare : steps.target(task.sink, spare);
  task.receive(work, self - 1);
  scan_in_log_steps(task, 1, work, work, room);
}

void scan_by_chain(const Task& task) {
  Builder& steps = task.steps;
  const int self = task.team.self();
  const Value room = steps.spare({0, 1});
  const Value turns = steps.spare({0, 2});
  for (int index = 0; index < task.source.chunks.count; ++index) {
    const Value sink = task.sink.part({index, 1});
    const Value work = steps.target(sink, turns.part({index % 2, 1}));
    Value own = steps.read(task.source.part(sink.chunks), work);
    if (self > 0) own = task.fold_in(own, self - 1, true, work, room);
    if (self + 1 < task.team.size()) task.send(own, self + 1);
    steps.copy(own, sink);
  }
}

void exscan_by_chain(const Task& task) {
  Builder& steps = task.steps;
  const int self = task.team.self();
  const bool passes_on = self + 1 < task.team.size();
  const Value room = steps.spare({0, 1});
  const Value turns = steps.spare({0, 2});
  for (int index = 0; index < task.source.chunks.count; ++index) {
    const Range chunk{index, 1};
    const Value source = task.source.part(chunk);
    const Value sink = task.sink.part(chunk);
    const Value onward = turns.part({index % 2, 1}).holding(chunk);
    if (self == 0) {
      task.send(steps.read(source, onward), 1);
      continue;
    }
    const bool is_taken = passes_on && steps.overlap(source, sink);
    const Value before = is_taken ? room.holding(chunk) : steps.target(sink, room);
    task.receive(before, self - 1);
    if (passes_on) {
      steps.combine(before, steps.read(source, onward), onward);
      task.send(onward, self + 1);
    }
    steps.copy(before, sink);
  }
}

}  // namespace allfold::schedule
