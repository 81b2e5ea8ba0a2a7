#include <ranges>

#include "schedule/algorithms.hpp"
#include "schedule/cube.hpp"

// Partners split their chunks, the nearest partners first, and later join them again. A single
// chunk is not split, so fewer chunks than corners mean fewer hops and more bytes.
namespace allfold::schedule {
namespace {

/// What a corner does with its partner across one dimension of the cube.
struct Split {
  int bit;
  Range kept;
  Range given;

  [[nodiscard]] bool is_shared() const { return kept == given; }
};

std::vector<Split> splits_of(const Cube& cube, Range chunks) {
  std::vector<Split> splits;
  for (int bit = 1; bit < cube.corners(); bit *= 2) {
    const int side = cube.is_upper(bit) ? 1 : 0;
    splits.push_back(chunks.count == 1
                         ? Split{bit, chunks, chunks}
                         : Split{bit, chunks.part(side, 2), chunks.part(1 - side, 2)});
    chunks = splits.back().kept;
  }
  return splits;
}

/// Gives where the fold of the kept chunks lies.
Value fold_kept(const Part& part, const Cube& cube, const Split& split, Value own, Value work,
                Value room) {
  return part.fold_in(own.part(split.kept), cube.partner(split.bit), cube.is_upper(split.bit),
                      work.part(split.kept), room);
}

/// Two corners hold the operands of this corner's shares, if all splits but the last are made.
/// Gives the lower one.
int first_holder(const Cube& cube) {
  int holder = 0;
  for (int bit = 2; bit < cube.corners(); bit *= 2) {
    holder = 2 * holder + (cube.is_upper(bit) ? 1 : 0);
  }
  return holder;
}

}  // namespace

void allreduce_by_halving(const Part& part) {
  allreduce_on_cube(part, [&](const Cube& cube, Value own, Value work, Value room) {
    const std::vector<Split> splits = splits_of(cube, own.chunks);
    for (const Split& split : splits) {
      part.send(own.part(split.given), cube.partner(split.bit));
      own = fold_kept(part, cube, split, own, work, room);
    }
    for (const Split& split : std::views::reverse(splits)) {
      if (split.is_shared()) continue;
      part.send(work.part(split.kept), cube.partner(split.bit));
      part.receive(work.part(split.given), cube.partner(split.bit));
    }
  });
}

void reduce_by_halving(const Part& part) {
  Builder& steps = part.steps;
  const Cube cube{part.members, part.members.root()};
  const int from_root = cube.corner() ^ cube.corner_of(part.members.root());
  const Value room = steps.spare(part.source.chunks);
  Value work = steps.spare(part.source.chunks);
  if (part.members.self() == part.members.root()) work = steps.target(part.sink, work);
  Value own = steps.read(part.source, work);
  if (cube.sits_out()) return part.send(own, cube.twin());
  if (cube.is_paired()) {
    own = part.fold_in(own, cube.twin(), cube.twin() < part.members.self(), work, room);
  }
  const std::vector<Split> splits = splits_of(cube, own.chunks);
  for (const Split& split : splits) {
    const bool leaves = split.is_shared() && (from_root & split.bit) != 0;
    if (leaves || !split.is_shared()) part.send(own.part(split.given), cube.partner(split.bit));
    if (leaves) return;
    own = fold_kept(part, cube, split, own, work, room);
  }
  for (const Split& split : std::views::reverse(splits)) {
    if (split.is_shared()) continue;
    if ((from_root & split.bit) != 0) {
      return part.send(work.part(split.kept), cube.partner(split.bit));
    }
    part.receive(work.part(split.given), cube.partner(split.bit));
  }
  steps.copy(work, part.sink);
}

void bcast_by_halving(const Part& part) {
  Builder& steps = part.steps;
  const Cube cube{part.members};
  // Those who sat out would get the whole message only when all others have it.
  if (cube.corners() != part.members.size()) return bcast_in_parts(part);
  const int from_root = cube.corner() ^ cube.corner_of(part.members.root());
  const bool is_root = part.members.self() == part.members.root();
  const Value room = steps.spare(part.source.chunks);
  const Value all = is_root ? steps.read(part.source, room) : steps.target(part.sink, room);
  const std::vector<Split> splits = splits_of(cube, all.chunks);
  for (const Split& split : splits) {
    if (from_root < split.bit) {
      part.send(all.part(split.given), cube.partner(split.bit));
      steps.await_transfers();
    } else if (from_root < 2 * split.bit) {
      part.receive(all.part(split.kept), cube.partner(split.bit));
    }
  }
  for (const Split& split : std::views::reverse(splits)) {
    if (split.is_shared()) continue;
    // Whoever made a split still has both halves.
    const int partner = cube.partner(split.bit);
    if ((from_root ^ split.bit) >= split.bit) part.send(all.part(split.kept), partner);
    if (from_root >= split.bit) part.receive(all.part(split.given), partner);
    steps.await_transfers();
  }
  if (!is_root) steps.copy(all, part.sink);
}

/// Splits that keep operands in order leave a share far from its owner. So in place of the last,
/// both operands go straight there. The sink is scratch memory for all shares.
void reduce_scatter_by_halving(const Part& part) {
  const Cube cube{part.members};
  const Value room = part.steps.spare(part.source.chunks);
  const Value work = part.sink;
  part.steps.copy(part.source, work);
  if (cube.sits_out()) {
    part.send(work, cube.twin());
    return part.receive(work.part({part.members.self(), 1}), cube.twin());
  }
  const auto held_for = [&](Range corners) {
    return work.part(cube.members(corners.first, corners.count));
  };
  const auto fold_in = [&](Value own, int member, bool as_left) {
    std::ignore = part.fold_in(own, member, as_left, own, room);
  };
  if (cube.is_paired()) fold_in(work, cube.twin(), true);

  const int last_bit = cube.corners() / 2;
  Range owners{0, cube.corners()};
  for (const Split& split : splits_of(cube, owners)) {
    if (split.bit == last_bit) break;
    part.send(held_for(split.given), cube.partner(split.bit));
    fold_in(held_for(split.kept), cube.partner(split.bit), cube.is_upper(split.bit));
    owners = split.kept;
  }
  for (const int owner : {owners.first, owners.first + 1}) {
    if (owner != cube.corner()) part.send(held_for({owner, 1}), cube.member_at(owner));
  }
  const Value own = held_for({cube.corner(), 1});
  if (owners.contains(cube.corner())) {
    fold_in(own, cube.partner(last_bit), cube.is_upper(last_bit));
  } else {
    part.receive(own, cube.member_at(first_holder(cube)));
    fold_in(own, cube.member_at(first_holder(cube) + last_bit), false);
  }
  if (cube.is_paired()) part.send(work.part({cube.twin(), 1}), cube.twin());
}

}  // namespace allfold::schedule
