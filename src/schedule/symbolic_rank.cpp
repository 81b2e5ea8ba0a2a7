#include "schedule/symbolic_rank.hpp"

#include <bit>

namespace allfold::schedule {
namespace {

std::uint64_t hash_in_order(std::uint64_t left, std::uint64_t right) {
  const std::uint64_t mixed =
      (left * 0x9e3779b97f4a7c15 + std::rotl(right, 23) + 1) * 0xd6e8feb86659fd93;
  return mixed ^ (mixed >> 32);
}

}  // namespace

SymbolicRank::SymbolicRank(const Claim& claim, const NodeMap& map, int rank,
                           const Participant& participant)
    : claim_{claim},
      map_{map},
      rank_{rank},
      access_{participant.access},
      input_(claim.chunks),
      output_(claim.chunks),
      slots_(participant.schedule.slots) {
  const Range own{position(rank), 1};
  for (int chunk = 0; chunk < claim.chunks; ++chunk) {
    if (has_input(chunk)) input_[chunk].term = {chunk, own, hash_in_order(rank, chunk)};
  }
}

int SymbolicRank::position(int rank) const {
  return claim_.is_hierarchical && !claim_.keeps_order ? map_.position(rank) : rank;
}

bool SymbolicRank::has_input(int chunk) const {
  using enum Collective;
  if (claim_.kind == bcast || claim_.kind == scatter) return rank_ == claim_.root;
  return (claim_.kind != gather && claim_.kind != allgather) || chunk == rank_;
}

Range SymbolicRank::wanted(int chunk) const {
  const auto only_if = [](bool holds, Range ranks) { return holds ? ranks : Range{}; };
  const Range all{0, map_.ranks()};
  const bool is_root = rank_ == claim_.root;
  switch (claim_.kind) {
    case Collective::allreduce: return all;
    case Collective::reduce: return only_if(is_root, all);
    case Collective::reduce_scatter: return only_if(chunk == rank_, all);
    case Collective::scan: return {0, rank_ + 1};
    case Collective::exscan: return {0, rank_};
    case Collective::bcast: return only_if(!is_root, {position(claim_.root), 1});
    case Collective::gather: return only_if(is_root, {position(chunk), 1});
    case Collective::scatter: return only_if(chunk == rank_, {position(claim_.root), 1});
    case Collective::allgather:
    case Collective::alltoall: return {position(chunk), 1};
    case Collective::barrier: break;
  }
  return {};
}

SymbolicRank::Cell& SymbolicRank::cell(Place place, Range chunks, int index) {
  const bool is_shared = access_.in_place && claim_.kind != Collective::reduce_scatter;
  std::vector<Cell>& area = place >= 0 ? slots_ : place == in_input || is_shared ? input_ : output_;
  const int at = (place >= 0 ? place : chunks.first) + index;
  if (place == nowhere || at < 0 || std::cmp_greater_equal(at, area.size())) {
    reject(Flaw::access, "reaches outside its memory");
  }
  return area[at];
}

Term SymbolicRank::read(Place place, Range chunks, int index) {
  const Cell& source = cell(place, chunks, index);
  if (source.is_arriving) reject(Flaw::race, "reads a chunk that is still arriving");
  if (source.term.chunk != chunks.first + index) {
    reject(Flaw::lost_data, fmt::format("reads chunk {} where it is not", chunks.first + index));
  }
  return source.term;
}

void SymbolicRank::write(Place place, Range chunks, int index, const Term& term) {
  Cell& target = cell(place, chunks, index);
  const bool stays = claim_.kind == Collective::scatter && access_.in_place;
  if (place == in_input ||
      (place == in_output && (stays || wanted(chunks.first + index).count == 0))) {
    reject(Flaw::access, "writes what is not its to write");
  }
  bool is_busy = target.is_arriving || target.senders != 0;
  if (place == in_output && access_.in_place && claim_.kind == Collective::reduce_scatter) {
    // The result may lie across any share.
    for (Cell& share : input_) is_busy |= std::exchange(share, {}).senders != 0;
  }
  if (is_busy) reject(Flaw::race, "writes a chunk that a transfer is using");
  target.term = term;
}

Term SymbolicRank::combine(const Term& left, const Term& right) const {
  const auto leads = [&](Range first, Range second) {
    return first.end() == second.first ||
           (!claim_.keeps_order && first.end() - map_.ranks() == second.first);
  };
  const int count = left.ranks.count + right.ranks.count;
  const bool is_in_order = leads(left.ranks, right.ranks);
  if (count > map_.ranks() || (!is_in_order && !leads(right.ranks, left.ranks))) {
    reject(Flaw::miscounted, "combines runs of ranks that overlap or leave a gap");
  }
  if (!is_in_order && claim_.keeps_order) reject(Flaw::out_of_order, "swaps its operands");
  const int first = count == map_.ranks() ? 0 : (is_in_order ? left : right).ranks.first;
  return {left.chunk, {first, count}, hash_in_order(left.expression, right.expression)};
}

bool SymbolicRank::is_wire(Place place, Range chunks) const {
  if (place >= 0) return true;
  if (has_shares(claim_.kind) && chunks.count > 1) return false;
  if (place == in_input) return access_.input_is_wire;
  return access_.output_is_wire && !(access_.in_place && claim_.kind == Collective::reduce_scatter);
}

void SymbolicRank::require_wire(Place place, Range chunks) const {
  if (place != nowhere && !is_wire(place, chunks)) {
    reject(Flaw::access, "uses a buffer that is not in wire form");
  }
}

void SymbolicRank::hold(const Step& transfer) {
  for (int index = 0; index < transfer.chunks.count; ++index) {
    if (transfer.action == Action::send) {
      read(transfer.from, transfer.chunks, index);
      ++cell(transfer.from, transfer.chunks, index).senders;
    } else {
      write(transfer.to, transfer.chunks, index, {});
      cell(transfer.to, transfer.chunks, index).is_arriving = true;
    }
  }
}

void SymbolicRank::release(const Step& transfer) {
  for (int index = 0; index < transfer.chunks.count; ++index) {
    if (transfer.action == Action::send) {
      --cell(transfer.from, transfer.chunks, index).senders;
    } else {
      cell(transfer.to, transfer.chunks, index).is_arriving = false;
    }
  }
}

void SymbolicRank::deliver(const Step& receive, SymbolicRank& sender, const Step& send) {
  const bool fits = claim_.kind == Collective::alltoall
                        ? send.chunks == Range{rank_, 1} && receive.chunks == Range{sender.rank_, 1}
                        : receive.chunks == send.chunks;
  if (!fits) reject(Flaw::mismatch, "expects other chunks than are sent");
  for (int index = 0; index < send.chunks.count; ++index) {
    Term& term = cell(receive.to, receive.chunks, index).term;
    term = sender.cell(send.from, send.chunks, index).term;
    term.chunk += receive.chunks.first - send.chunks.first;
  }
}

std::uint64_t SymbolicRank::verify_result() {
  std::uint64_t expressions = 0;
  for (int chunk = 0; chunk < claim_.chunks; ++chunk) {
    const Range ranks = wanted(chunk);
    if (ranks.count == 0) continue;
    const Term term = read(in_output, {chunk, 1}, 0);
    if (term.ranks != ranks) {
      reject(Flaw::miscounted,
             fmt::format("ends with {} ranks from {} on in chunk {}, and not {} from {} on",
                         term.ranks.count, term.ranks.first, chunk, ranks.count, ranks.first));
    }
    expressions = hash_in_order(expressions, term.expression);
  }
  return expressions;
}

void SymbolicRank::reject(Flaw flaw, const std::string& what) const {
  throw FlawFound{flaw, fmt::format("rank {} {}", rank_, what)};
}

}  // namespace allfold::schedule
