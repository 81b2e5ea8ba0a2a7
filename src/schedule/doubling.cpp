#include "schedule/algorithms.hpp"
#include "schedule/cube.hpp"

namespace allfold::schedule {

void allreduce_by_doubling(const Task& task) {
  allreduce_on_cube(task, [&](const Cube& cube, Value own, Value work, Value room) {
    for (int bit = 1; bit < cube.corners(); bit *= 2) {
      task.send(own, cube.partner(bit));
      own = task.fold_in(own, cube.partner(bit), cube.is_upper(bit), work, room);
    }
  });
}

void allgather_by_doubling(const Task& task) {
  Builder& steps = task.steps;
  const Cube cube{task.team};
  const Value all = steps.target(task.sink, steps.spare(task.sink.chunks));
  const auto held_by = [&](Range members) { return all.part(task.team.shares_of(members)); };
  const Value own = held_by({task.team.self(), 1});
  steps.copy(task.source.part(own.chunks), own);
  if (cube.sits_out()) {
    task.send(own, cube.twin());
    task.receive(all, cube.twin());
  } else {
    if (cube.is_paired()) task.receive(held_by({cube.twin(), 1}), cube.twin());
    for (int bit = 1; bit < cube.corners(); bit *= 2) {
      task.send(held_by(cube.members(cube.corner(), bit)), cube.partner(bit));
      task.receive(held_by(cube.members(cube.corner() ^ bit, bit)), cube.partner(bit));
    }
    if (cube.is_paired()) task.send(all, cube.twin());
  }
  steps.copy(all, task.sink);
}

}  // namespace allfold::schedule
