#include "schedule/checker.hpp"

#include <array>
#include <bit>
#include <deque>

#include "schedule/symbolic_rank.hpp"

namespace allfold::schedule {
namespace {

/// Runs each rank until it has to wait, and wakes it when that may have changed. Transfers between
/// two ranks match in order and there are no wildcards, so one interleaving stands for all.
class Simulation {
 public:
  Simulation(const Claim& claim, const NodeMap& map, const std::vector<Participant>& participants)
      : claim_{claim}, map_{map}, arrived_(map.nodes()) {
    ranks_.reserve(participants.size());
    for (int rank = 0; rank < map.ranks(); ++rank) {
      const Participant& participant = participants.at(rank);
      ranks_.push_back({{claim, map, rank, participant}, participant.schedule.steps});
      wake(rank);
    }
  }

  void run() {
    for (; !ready_.empty(); ready_.pop_front()) {
      ranks_[ready_.front()].is_ready = false;
      advance(ready_.front());
    }
    for (const Rank& rank : ranks_) {
      if (rank.next < rank.steps.size() || rank.started != 0) {
        rank.memory.reject(Flaw::deadlock, fmt::format("waits for ever at step {}", rank.next));
      }
    }
    const std::uint64_t first = ranks_.front().memory.verify_result();
    for (Rank& rank : ranks_) {
      if (rank.memory.verify_result() != first && claim_.kind == Collective::allreduce) {
        rank.memory.reject(Flaw::divergent, "computes another expression than rank 0");
      }
    }
  }

 private:
  struct Rank {
    SymbolicRank memory;
    std::span<const Step> steps;
    std::size_t next = 0;
    std::array<const Step*, max_transfers> transfers{};
    unsigned started = 0;    // And not yet awaited.
    unsigned unmatched = 0;  // Some of those.
    bool is_ready = false;
    bool is_in_node_step = false;

    [[nodiscard]] const Step& current() const { return steps[next]; }
  };

  void wake(int rank) {
    if (!std::exchange(ranks_[rank].is_ready, true)) ready_.push_back(rank);
  }

  static bool await(Rank& rank, unsigned transfers) {
    if ((transfers & rank.unmatched) != 0) return false;
    for (unsigned rest = transfers & rank.started; rest != 0; rest &= rest - 1) {
      rank.memory.release(*rank.transfers[std::countr_zero(rest)]);
    }
    rank.started &= ~transfers;
    return true;
  }

  void advance(int self) {
    Rank& rank = ranks_[self];
    while (rank.next < rank.steps.size()) {
      const Step& step = rank.current();
      if (rank.is_in_node_step || !await(rank, step.awaits)) return;
      const bool converts =
          step.action == Action::copy || (step.action == Action::combine && claim_.is_fused);
      if (!converts) {
        for (const Place place : {step.from, step.right, step.to}) {
          rank.memory.require_wire(place, step.chunks);
        }
      }
      switch (step.action) {
        case Action::send:
        case Action::receive: start(self, step); break;
        case Action::combine:
        case Action::copy: compute(rank.memory, step); break;
        default: return arrive(self);
      }
      ++rank.next;
    }
    await(rank, rank.started);
  }

  static void compute(SymbolicRank& memory, const Step& step) {
    if (step.action == Action::copy && !memory.is_wire(step.from, step.chunks))
      memory.require_wire(step.to, step.chunks);
    for (int index = 0; index < step.chunks.count; ++index) {
      Term term = memory.read(step.from, step.chunks, index);
      if (step.action == Action::combine) {
        term = memory.combine(term, memory.read(step.right, step.chunks, index));
      }
      memory.write(step.to, step.chunks, index, term);
    }
  }

  void start(int self, const Step& step) {
    Rank& rank = ranks_[self];
    if (step.peer < 0 || step.peer >= map_.ranks() || step.transfer >= max_transfers ||
        ((rank.started >> step.transfer) & 1) != 0) {
      rank.memory.reject(Flaw::access, "starts a transfer with a bad peer or number");
    }
    rank.memory.hold(step);
    rank.transfers[step.transfer] = &step;
    rank.started |= 1U << step.transfer;

    Rank& peer = ranks_[step.peer];
    const Step* oldest = nullptr;
    for (unsigned rest = peer.unmatched; rest != 0; rest &= rest - 1) {
      const Step* other = peer.transfers[std::countr_zero(rest)];
      if (other->peer != self || other->action == step.action) continue;
      if (oldest == nullptr || other < oldest) oldest = other;
    }
    if (oldest == nullptr) {
      rank.unmatched |= 1U << step.transfer;
      return;
    }
    if (step.action == Action::send) {
      peer.memory.deliver(*oldest, rank.memory, step);
    } else {
      rank.memory.deliver(step, peer.memory, *oldest);
    }
    peer.unmatched &= ~(1U << oldest->transfer);
    wake(step.peer);
  }

  /// A node step counts as a barrier, which is the worst that it can be.
  void arrive(int self) {
    const std::span members = map_.ranks_on(map_.node_of(self));
    ranks_[self].is_in_node_step = true;
    int& arrived = arrived_[map_.node_of(self)];
    if (std::cmp_less(++arrived, members.size())) return;
    arrived = 0;
    const Step& step = ranks_[self].current();
    for (const int member : members) {
      const Step& other = ranks_[member].current();
      if (other.action != step.action || other.peer != step.peer || other.chunks != step.chunks ||
          step.peer < 0 || std::cmp_greater_equal(step.peer, members.size()) ||
          (step.action == Action::node_gather &&
           std::cmp_not_equal(step.chunks.count, members.size()))) {
        ranks_[member].memory.reject(Flaw::mismatch, "is out of step with its node");
      }
    }
    for (int index = 0; index < step.chunks.count; ++index) take_node_step(step, members, index);
    for (const int member : members) {
      ranks_[member].is_in_node_step = false;
      ++ranks_[member].next;
      wake(member);
    }
  }

  void take_node_step(const Step& step, std::span<const int> members, int index) {
    const auto read = [&](int member) {
      return ranks_[member].memory.read(ranks_[member].current().from, step.chunks, index);
    };
    const auto write = [&](int member, const Term& term) {
      ranks_[member].memory.write(ranks_[member].current().to, step.chunks, index, term);
    };
    const int root = members[step.peer];
    if (step.action == Action::node_gather) return write(root, read(members[index]));
    if (step.action == Action::node_bcast) {
      for (const int member : members) {
        if (member != root) write(member, read(root));
      }
      return;
    }
    Term fold = read(members.front());
    for (const int member : members.subspan(1)) {
      const Term own = read(member);
      if (step.action == Action::node_exscan) write(member, fold);
      fold = ranks_[member].memory.combine(fold, own);
    }
    if (step.action == Action::node_reduce) write(root, fold);
  }

  const Claim& claim_;
  const NodeMap& map_;
  std::vector<Rank> ranks_;
  std::vector<int> arrived_;
  std::deque<int> ready_;
};

}  // namespace

std::optional<Finding> find_flaw(const Claim& claim, const NodeMap& map,
                                 const std::vector<Participant>& participants) {
  try {
    Simulation{claim, map, participants}.run();
    return std::nullopt;
  } catch (const FlawFound& found) {
    return Finding{found.flaw, found.what()};
  }
}

}  // namespace allfold::schedule
