#include "schedule/algorithms.hpp"

namespace allfold::schedule {
namespace {

/// At hop `h`, a member handles the piece of the member `h + 1` places before it. So by hop
/// `size - 1` its own piece has been round the ring and is complete, and from then on finished
/// pieces are passed along. Lanes take turns, so that one travels while another is combined.
template <class PieceOf>
void run_ring(const Part& part, Range hops, int lanes, int widest, const PieceOf& piece_of) {
  Builder& steps = part.steps;
  const int complete = part.members.size() - 1;
  const Value own_room = steps.spare({0, widest});
  const Value rooms = steps.spare({0, 2 * lanes * widest});
  const auto piece = [&](int hop, int lane) {
    return piece_of(part.members.after(-hop - 1), lane);
  };
  const auto room = [&](int hop, int lane) {
    return rooms.part({(hop % 2 * lanes + lane) * widest, widest}).holding(piece(hop, lane));
  };
  const auto result = [&](int hop, int lane) {
    if (hop < complete) return room(hop, lane);
    return steps.target(part.sink.part(piece(hop, lane)), room(hop, lane));
  };
  const auto landing = [&](int hop, int lane) {
    return hop > complete ? result(hop, lane) : room(hop, lane);
  };

  for (int hop = hops.first; hop < hops.end(); ++hop) {
    for (int lane = 0; lane < lanes; ++lane) {
      Value value = result(hop, lane);
      const Value own = part.source.part(value.chunks);
      if (hop == hops.first) {
        value = steps.read(own, value);
      } else if (hop <= complete) {
        steps.combine(landing(hop, lane), steps.read(own, own_room), value);
      }
      if (hop + 1 < hops.end()) part.send(value, part.members.after(1));
      if (hop >= complete) steps.copy(value, part.sink.part(value.chunks));
      if (hop + 1 < hops.end()) part.receive(landing(hop + 1, lane), part.members.after(-1));
    }
  }
}

void pass_shares(const Part& part, int first_hop) {
  run_ring(part, {first_hop, part.members.size()}, 1, 1,
           [&](int member, int /*lane*/) { return part.members.shares_of({member, 1}); });
}

}  // namespace

void allreduce_by_ring(const Part& part) {
  const int size = part.members.size();
  const Range all = part.source.chunks;
  const int lanes = all.count >= 2 * size ? 2 : 1;
  run_ring(part, {0, 2 * size - 1}, lanes, all.part(0, size * lanes).count,
           [&](int member, int lane) { return all.part(member * lanes + lane, size * lanes); });
}

void reduce_scatter_by_ring(const Part& part) { pass_shares(part, 0); }

void allgather_by_ring(const Part& part) { pass_shares(part, part.members.size() - 1); }

}  // namespace allfold::schedule
