#pragma once

#include <bit>

#include "schedule/members.hpp"

namespace allfold::schedule {

/// A hypercube within a members of any size. The first members pair up, and one of each pair stands
/// for both: the second, or `insider`. Every subcube is thus a run of neighbours, which keeps
/// operands in order.
class Cube {
 public:
  explicit Cube(const Members& members, int insider = -1)
      : corners_{static_cast<int>(std::bit_floor(static_cast<unsigned>(members.size())))},
        pairs_{members.size() - corners_},
        self_{members.self()},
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
void allreduce_on_cube(const Part& part, const OnCorners& on_corners) {
  Builder& steps = part.steps;
  const Cube cube{part.members};
  const Value room = steps.spare(part.source.chunks);
  const Value work =
      part.sink.place >= 0 ? part.sink : steps.target(part.sink, steps.spare(part.source.chunks));
  Value own = steps.read(part.source, work);
  if (cube.sits_out()) {
    part.send(own, cube.twin());
    part.receive(work, cube.twin());
  } else {
    if (cube.is_paired()) own = part.fold_in(own, cube.twin(), true, work, room);
    on_corners(cube, own, work, room);
    if (cube.is_paired()) part.send(work, cube.twin());
  }
  steps.copy(work, part.sink);
}

}  // namespace allfold::schedule
