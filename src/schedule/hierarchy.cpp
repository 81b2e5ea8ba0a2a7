#include "schedule/algorithms.hpp"

namespace allfold::schedule {
namespace {

/// One rank's view of the two levels.
class Hierarchy {
 public:
  Hierarchy(const Part& everyone, const NodeMap& map, int root, Pattern among_leaders)
      : part_{everyone},
        rank_{everyone.members.self()},
        leaders_{Members::leaders(map, rank_, root)},
        among_leaders_{among_leaders},
        local_rank_{map.local_rank(rank_)},
        local_leader_{map.local_rank(leaders_.rank_of(leaders_.self()))},
        node_{Members::of_node(map, rank_, local_leader_)},
        is_alone_{map.ranks_on(leaders_.self()).size() == 1} {}

  void allreduce() {
    const Value work = steps_.target(part_.sink, spare());
    lead(fold_node(work), work);
    spread(work);
    steps_.copy(work, part_.sink);
  }

  void reduce() {
    const bool is_root = rank_ == part_.members.root();
    lead(fold_node(is_root ? steps_.target(part_.sink, spare()) : spare()), part_.sink);
  }

  void bcast() {
    const bool is_root = rank_ == part_.members.root();
    const Value value =
        is_root ? steps_.read(part_.source, spare()) : steps_.target(part_.sink, spare());
    lead(value, value);
    spread(value);
    if (!is_root) steps_.copy(value, part_.sink);
  }

  void allgather() {
    const Value all = spare();
    const Range own{rank_, 1};
    steps_.copy(part_.source.part(own), all.part(own));
    const Value ours = all.part(leaders_.shares_of({leaders_.self(), 1}));
    node_step(Action::node_gather, ours, is_leader() ? ours : Value{});
    lead(all, all);
    spread(all);
    steps_.copy(all, part_.sink);
  }

  /// A leader is its node's last rank, so its own prefix is the node's total.
  void scan(bool is_inclusive) {
    const Value sum = spare();
    const Value within = local_rank_ == 0 ? Value{} : spare();
    Value own = steps_.read(part_.source, sum);
    node_step(Action::node_exscan, own, within);
    if (local_rank_ != 0 && (is_inclusive || is_leader())) {
      steps_.combine(within, own, sum);
      own = sum;
    }
    const Value before = spare();
    lead(own, before);
    Value result = is_inclusive ? own : within;
    if (leaders_.self() != 0) {
      spread(before);
      const Value out = result.place == nowhere ? before : steps_.target(part_.sink, before);
      if (result.place != nowhere) steps_.combine(before, result, out);
      result = out;
    }
    if (result.place != nowhere) steps_.copy(result, part_.sink);
  }

 private:
  [[nodiscard]] bool is_leader() const { return local_rank_ == local_leader_; }
  Value spare() { return steps_.spare(part_.source.chunks); }

  void node_step(Action action, Value from, Value to) {
    if (!is_alone_) steps_.node_step(action, from, to, local_leader_);
  }

  /// Gives where the leader has the fold of its node's operands.
  Value fold_node(Value work) {
    if (steps_.has_streams() && !is_alone_) {
      reduce_by_tree({steps_, node_, part_.source, work}, TreeShape::binomial);
      return work;
    }
    const Value own = steps_.read(part_.source, work);
    node_step(Action::node_reduce, own, is_leader() ? work : Value{});
    return is_alone_ ? own : work;
  }

  void lead(Value source, Value sink) {
    if (is_leader()) among_leaders_({steps_, leaders_, source, sink});
  }

  void spread(Value value) {
    if (steps_.has_streams() && !is_alone_)
      return bcast_by_tree({steps_, node_, value, value}, TreeShape::binomial);
    node_step(Action::node_bcast, is_leader() ? value : Value{}, is_leader() ? Value{} : value);
  }

  const Part& part_;
  Builder& steps_ = part_.steps;
  int rank_;
  Members leaders_;
  Pattern among_leaders_;
  int local_rank_;
  int local_leader_;
  Members node_;
  bool is_alone_;
};

}  // namespace

void through_leaders(Collective kind, const Part& everyone, const NodeMap& map,
                     Pattern among_leaders) {
  const int root = has_root(kind) ? everyone.members.root() : map.ranks_on(0).back();
  Hierarchy hierarchy{everyone, map, root, among_leaders};
  switch (kind) {
    case Collective::allreduce: return hierarchy.allreduce();
    case Collective::reduce: return hierarchy.reduce();
    case Collective::bcast: return hierarchy.bcast();
    case Collective::allgather: return hierarchy.allgather();
    case Collective::scan: return hierarchy.scan(true);
    case Collective::exscan: return hierarchy.scan(false);
    default: fail(ErrorCode::invalid_argument, "this collective has no hierarchical form");
  }
}

}  // namespace allfold::schedule
