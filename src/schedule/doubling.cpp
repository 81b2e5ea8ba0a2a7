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

void allgather_by_doubling(const Part& part) {
  Builder& steps = part.steps;
  const Cube cube{part.members};
  const Value all = steps.target(part.sink, steps.spare(part.sink.chunks));
  const auto held_by = [&](Range members) { return all.part(part.members.shares_of(members)); };
  const Value own = held_by({part.members.self(), 1});
  steps.copy(part.source.part(own.chunks), own);
  if (cube.sits_out()) {
    part.send(own, cube.twin());
    part.receive(all, cube.twin());
  } else {
    if (cube.is_paired()) part.receive(held_by({cube.twin(), 1}), cube.twin());
    for (int bit = 1; bit < cube.corners(); bit *= 2) {
      part.send(held_by(cube.members(cube.corner(), bit)), cube.partner(bit));
      part.receive(held_by(cube.members(cube.corner() ^ bit, bit)), cube.partner(bit));
    }
    if (cube.is_paired()) part.send(all, cube.twin());
  }
  steps.copy(all, part.sink);
}

}  // namespace allfold::schedule
