#pragma once

#include <bit>

#include "schedule/team.hpp"

namespace allfold::schedule {

/// A hypercube within a team of any size. The first members pair up, and one of each pair stands
/// for both: the second, or `insider`. Every subcube is thus a run of neighbours, which keeps
/// operands in order.
class Cube {
 public:
  explicit Cube(const Team& team, int insider = -1)
      : corners_{static_cast<int>(std::bit_floor(static_cast<unsigned>(team.size())))},
        pairs_{team.size() - corners_},
        self_{team.self()},
        insider_{insider} {}

  [[nodiscard]] int corners() const { return corners_; }
  [[nodiscard]] bool is_paired() const { return self_ < 2 * pairs_; }
  [[nodiscard]] bool sits_out() const { return member_at(corner()) != self_; }
  [[nodiscard]] int twin() const { return self_ ^ 1; }
  [[nodiscard]] int corner() const { return corner_of(self_); }
  [[nodiscard]] int partner(int bit) const { return member_at(corner() ^ bit); }
  [[nodiscard]] bool is_upper(int bit) const { return (corner() & bit) != 0; }

  [[nodiscard]] int corner_of(int member) const {
    return member < 2 * pairs_ ? member / 2 : member - pairs_;
  }
  [[nodiscard]] int member_at(int corner) const {
    return first_member(corner) == insider_ ? insider_ : first_member(corner + 1) - 1;
  }

  /// The members behind the `width` corners around `corner`.
  [[nodiscard]] Range members(int corner, int width) const {
    const int first = first_member(corner & -width);
    return {first, first_member((corner & -width) + width) - first};
  }

 private:
  [[nodiscard]] int first_member(int corner) const { return corner + std::min(corner, pairs_); }

  int corners_;
  int pairs_;
  int self_;
  int insider_;
};

/// Runs `on_corners(cube, own, work, room)`, which must leave the result in `work`.
template <class OnCorners>
void allreduce_on_cube(const Task& task, const OnCorners& on_corners) {
  Builder& steps = task.steps;
  const Cube cube{task.team};
  const Value room = steps.spare(task.source.chunks);
  const Value work =
      task.sink.place >= 0 ? task.sink : steps.target(task.sink, steps.spare(task.source.chunks));
  Value own = steps.read(task.source, work);
  if (cube.sits_out()) {
    task.send(own, cube.twin());
    task.receive(work, cube.twin());
  } else {
    if (cube.is_paired()) own = task.fold_in(own, cube.twin(), true, work, room);
    on_corners(cube, own, work, room);
    if (cube.is_paired()) task.send(work, cube.twin());
  }
  steps.copy(work, task.sink);
}

}  // namespace allfold::schedule
