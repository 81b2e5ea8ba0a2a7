#include "schedule/algorithms.hpp"

namespace allfold::schedule {
namespace {

/// At hop `h`, a member handles the piece of the member `h + 1` places before it. So by hop
/// `size - 1` its own piece has been round the ring and is complete, and from then on finished
/// pieces are passed along. Lanes take turns, so that one travels while another is combined.
template <class PieceOf>
void run_ring(const Task& task, Range hops, int lanes, int widest, const PieceOf& piece_of) {
  Builder& steps = task.steps;
  const int complete = task.team.size() - 1;
  const Value own_room = steps.spare({0, widest});
  const Value rooms = steps.spare({0, 2 * lanes * widest});
  const auto piece = [&](int hop, int lane) { return piece_of(task.team.after(-hop - 1), lane); };
  const auto room = [&](int hop, int lane) {
    return rooms.part({(hop % 2 * lanes + lane) * widest, widest}).holding(piece(hop, lane));
  };
  const auto result = [&](int hop, int lane) {
    if (hop < complete) return room(hop, lane);
    return steps.target(task.sink.part(piece(hop, lane)), room(hop, lane));
  };
  const auto landing = [&](int hop, int lane) {
    return hop > complete ? result(hop, lane) : room(hop, lane);
  };

  for (int hop = hops.first; hop < hops.end(); ++hop) {
    for (int lane = 0; lane < lanes; ++lane) {
      Value value = result(hop, lane);
      const Value own = task.source.part(value.chunks);
      if (hop == hops.first) {
        value = steps.read(own, value);
      } else if (hop <= complete) {
        steps.combine(landing(hop, lane), steps.read(own, own_room), value);
      }
      if (hop + 1 < hops.end()) task.send(value, task.team.after(1));
      if (hop >= complete) steps.copy(value, task.sink.part(value.chunks));
      if (hop + 1 < hops.end()) task.receive(landing(hop + 1, lane), task.team.after(-1));
    }
  }
}

void pass_shares(const Task& task, int first_hop) {
  run_ring(task, {first_hop, task.team.size()}, 1, 1,
           [&](int member, int /*lane*/) { return task.team.shares_of({member, 1}); });
}

}  // namespace

void allreduce_by_ring(const Task& task) {
  const int size = task.team.size();
  const Range all = task.source.chunks;
  const int lanes = all.count >= 2 * size ? 2 : 1;
  run_ring(task, {0, 2 * size - 1}, lanes, all.part(0, size * lanes).count,
           [&](int member, int lane) { return all.part(member * lanes + lane, size * lanes); });
}

void reduce_scatter_by_ring(const Task& task) { pass_shares(task, 0); }

void allgather_by_ring(const Task& task) { pass_shares(task, task.team.size() - 1); }

}  // namespace allfold::schedule
