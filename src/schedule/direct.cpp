#include "schedule/algorithms.hpp"

// Each share travels straight between its owner and its other end, so no third rank needs its size.
namespace allfold::schedule {
namespace {

/// How many peers a root serves at once when their shares pass through slots.
constexpr int direct_batch = 7;

void copy_own_share(const Part& part, Value room) {
  const Value source = part.source.part({part.members.self(), 1});
  const Value sink = part.sink.part(source.chunks);
  if (part.steps.overlap(source, sink)) return;
  part.steps.copy(part.steps.read(source, part.steps.target(sink, room)), sink);
}

}  // namespace

/// Operands arrive from the members below, going down, and then from the top, going down. Each of
/// the two runs is folded from its right end, so order is kept.
void reduce_scatter_directly(const Part& part) {
  Builder& steps = part.steps;
  const int self = part.members.self();
  const Value sink = part.sink.part({self, 1});
  const Value room = steps.spare(sink.chunks);
  const Value above = steps.spare(sink.chunks);
  const Value work = steps.target(sink, steps.spare(sink.chunks));
  const Value turns = steps.spare({0, 2});
  Value below = steps.read(part.source.part(sink.chunks), work);
  for (int distance = 1; distance < part.members.size(); ++distance) {
    const int to = part.members.after(distance);
    const int from = part.members.after(-distance);
    part.send(steps.read(part.source.part({to, 1}), turns.part({distance % 2, 1})), to);
    if (from < self) {
      below = part.fold_in(below, from, true, work, room);
    } else if (from == part.members.size() - 1) {
      part.receive(above, from);
    } else {
      part.receive(room, from);
      steps.combine(room, above, above);
    }
  }
  if (self + 1 < part.members.size()) steps.combine(below, above, work);
  steps.copy(work, sink);
}

void gather_directly(const Part& part) {
  Builder& steps = part.steps;
  const Members& members = part.members;
  const Value room = steps.spare({0, 1});
  if (members.self() != members.root()) {
    part.send(steps.read(part.source.part({members.self(), 1}), room), members.root());
    return;
  }
  copy_own_share(part, room);
  const Value rooms = steps.spare({0, std::min(direct_batch, members.size() - 1)});
  const auto sink = [&](int distance) { return part.sink.part({members.after(distance), 1}); };
  const auto landing = [&](int distance) {
    return steps.target(sink(distance), rooms.part({distance % rooms.chunks.count, 1}));
  };
  for (int distance = 1; distance < members.size() + rooms.chunks.count; ++distance) {
    if (const int done = distance - rooms.chunks.count; done >= 1) {
      steps.copy(landing(done), sink(done));
    }
    if (distance < members.size()) part.receive(landing(distance), members.after(distance));
  }
}

void scatter_directly(const Part& part) {
  Builder& steps = part.steps;
  const Members& members = part.members;
  const Value room = steps.spare({0, 1});
  if (members.self() != members.root()) {
    const Value sink = part.sink.part({members.self(), 1});
    part.receive(steps.target(sink, room), members.root());
    steps.copy(steps.target(sink, room), sink);
    return;
  }
  const Value rooms = steps.spare({0, std::min(direct_batch, members.size() - 1)});
  for (int distance = 1; distance < members.size(); ++distance) {
    const int member = members.after(distance);
    const Value slot = rooms.part({distance % rooms.chunks.count, 1});
    part.send(steps.read(part.source.part({member, 1}), slot), member);
  }
  copy_own_share(part, room);
}

/// In turn t, the members whose numbers add up to t trade their shares. So in place, a share has
/// been read when its replacement comes.
void alltoall_directly(const Part& part) {
  Builder& steps = part.steps;
  const int size = part.members.size();
  const int self = part.members.self();
  const int batch = std::min(direct_batch, size);
  const Value outgoing = steps.spare({0, batch});
  const Value incoming = steps.spare({0, batch});
  const auto share = [&](int turn) { return Range{(turn - self + size) % size, 1}; };
  const auto landing = [&](int turn) {
    return steps.target(part.sink.part(share(turn)), incoming.part({turn % batch, 1}));
  };
  for (int turn = 0; turn < size + batch; ++turn) {
    if (turn == size) copy_own_share(part, steps.spare({0, 1}));
    if (const int done = turn - batch; done >= 0 && share(done).first != self)
      steps.copy(landing(done), part.sink.part(share(done)));
    if (turn >= size || share(turn).first == self) continue;
    const Value source = part.source.part(share(turn));
    const Value room = outgoing.part({turn % batch, 1}).holding(source.chunks);
    const bool is_replaced = steps.overlap(source, landing(turn));
    if (is_replaced) steps.copy(source, room);
    part.send(is_replaced ? room : steps.read(source, room), source.chunks.first);
    part.receive(landing(turn), source.chunks.first);
  }
}

}  // namespace allfold::schedule
