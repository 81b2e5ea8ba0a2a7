#include <bit>

#include "schedule/algorithms.hpp"

namespace allfold::schedule {
namespace {

/// A hypercube within a team of any size. The first members pair up, and the second of each pair
/// stands for both. Every subcube is thus a run of neighbours, which keeps operands in order.
class Cube {
 public:
  explicit Cube(const Team& team)
      : corners_{static_cast<int>(std::bit_floor(static_cast<unsigned>(team.size())))},
        pairs_{team.size() - corners_},
        self_{team.self()} {}

  [[nodiscard]] int corners() const { return corners_; }
  [[nodiscard]] bool is_paired() const { return self_ < 2 * pairs_; }
  [[nodiscard]] bool sits_out() const { return is_paired() && self_ % 2 == 0; }
  [[nodiscard]] int twin() const { return self_ ^ 1; }
  [[nodiscard]] int corner() const { return is_paired() ? self_ / 2 : self_ - pairs_; }
  [[nodiscard]] int partner(int bit) const { return first_member((corner() ^ bit) + 1) - 1; }
  [[nodiscard]] bool is_upper(int bit) const { return (corner() & bit) != 0; }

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
};

/// Runs `on_corners(cube, own, work, room)`, which must leave the result in `work`.
template <class OnCorners>
void allreduce_on_cube(const Task& task, const OnCorners& on_corners) {
  Builder& steps = task.steps;
  const Cube cube{task.team};
  const Value room = steps.spare(task.source.chunks);
  const Value work = steps.target(task.sink, steps.spare(task.source.chunks));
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

}  // namespace

void allreduce_by_doubling(const Task& task) {
  allreduce_on_cube(task, [&](const Cube& cube, Value own, Value work, Value room) {
    for (int bit = 1; bit < cube.corners(); bit *= 2) {
      task.send(own, cube.partner(bit));
      own = task.fold_in(own, cube.partner(bit), cube.is_upper(bit), work, room);
    }
  });
}

void allreduce_by_halving(const Task& task) {
  allreduce_on_cube(task, [&](const Cube& cube, Value own, Value work, Value room) {
    std::vector<std::pair<Range, Range>> halves;
    for (int bit = 1; bit < cube.corners(); bit *= 2) {
      const bool upper = cube.is_upper(bit);
      const Range kept = own.chunks.part(upper ? 1 : 0, 2);
      const Range given = own.chunks.part(upper ? 0 : 1, 2);
      halves.emplace_back(kept, given);
      task.send(own.part(given), cube.partner(bit));
      own = task.fold_in(own.part(kept), cube.partner(bit), upper, work.part(kept), room);
    }
    for (int bit = cube.corners() / 2; bit > 0; bit /= 2) {
      const auto [kept, given] = halves.back();
      halves.pop_back();
      task.send(work.part(kept), cube.partner(bit));
      task.receive(work.part(given), cube.partner(bit));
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
