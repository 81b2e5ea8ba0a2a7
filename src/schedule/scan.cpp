#include "schedule/algorithms.hpp"

namespace allfold::schedule {
namespace {

/// The log-step scan of `own` among the members from `first` on. After the round at distance `d`,
/// a member holds the fold of up to `2 * d` operands that end with its own.
void scan_in_log_steps(const Part& part, int first, Value own, Value work, Value room) {
  const int self = part.members.self();
  for (int distance = 1; distance < part.members.size() - first; distance *= 2) {
    if (self + distance < part.members.size()) part.send(own, self + distance);
    if (self - distance >= first) own = part.fold_in(own, self - distance, true, work, room);
  }
  part.steps.copy(own, part.sink);
}

}  // namespace

void scan_by_doubling(const Part& part) {
  Builder& steps = part.steps;
  const Value room = steps.spare(part.source.chunks);
  const Value work = steps.target(part.sink, steps.spare(part.source.chunks));
  scan_in_log_steps(part, 0, steps.read(part.source, work), work, room);
}

/// Every operand moves up by one member, and is then scanned.
void exscan_by_doubling(const Part& part) {
  Builder& steps = part.steps;
  const int self = part.members.self();
  const bool passes_on = self + 1 < part.members.size();
  const Value room = steps.spare(part.source.chunks);
  const Value spare = steps.spare(part.source.chunks);
  if (passes_on) part.send(steps.read(part.source, room), self + 1);
  if (self == 0) return;
  // To receive over what is being sent, each member would have to wait for the next.
  const bool is_taken = passes_on && steps.overlap(part.source, part.sink);
  const Value work = is_taken ? spare : steps.target(part.sink, spare);
  part.receive(work, self - 1);
  scan_in_log_steps(part, 1, work, work, room);
}

void scan_by_chain(const Part& part) {
  Builder& steps = part.steps;
  const int self = part.members.self();
  const Value room = steps.spare({0, 1});
  const Value turns = steps.spare({0, 2});
  for (int index = 0; index < part.source.chunks.count; ++index) {
    const Value sink = part.sink.part({index, 1});
    const Value work = steps.target(sink, turns.part({index % 2, 1}));
    Value own = steps.read(part.source.part(sink.chunks), work);
    if (self > 0) own = part.fold_in(own, self - 1, true, work, room);
    if (self + 1 < part.members.size()) part.send(own, self + 1);
    steps.copy(own, sink);
  }
}

void exscan_by_chain(const Part& part) {
  Builder& steps = part.steps;
  const int self = part.members.self();
  const bool passes_on = self + 1 < part.members.size();
  const Value room = steps.spare({0, 1});
  const Value turns = steps.spare({0, 2});
  for (int index = 0; index < part.source.chunks.count; ++index) {
    const Range chunk{index, 1};
    const Value source = part.source.part(chunk);
    const Value sink = part.sink.part(chunk);
    const Value onward = turns.part({index % 2, 1}).holding(chunk);
    if (self == 0) {
      part.send(steps.read(source, onward), 1);
      continue;
    }
    const bool is_taken = passes_on && steps.overlap(source, sink);
    const Value before = is_taken ? room.holding(chunk) : steps.target(sink, room);
    part.receive(before, self - 1);
    if (passes_on) {
      steps.combine(before, steps.read(source, onward), onward);
      part.send(onward, self + 1);
    }
    steps.copy(before, sink);
  }
}

}  // namespace allfold::schedule
