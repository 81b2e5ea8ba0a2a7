#include "support/drawn_collective.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

namespace allfold::testing {
namespace {

constexpr double untouched_cell = -77;

}  // namespace

DrawnCollective::DrawnCollective(std::uint64_t seed, int rank, int ranks)
    : seed_{seed}, rank_{rank}, ranks_{ranks} {
  std::mt19937_64 shared{seed};
  std::mt19937_64 own{seed * 100 + rank};
  kind = static_cast<Collective>(shared() % collective_table.size());
  const CollectiveTraits& traits = traits_of(kind);
  timing = static_cast<Timing>(shared() % 3);
  if (traits.has_root) root = static_cast<int>(shared() % ranks);
  varies = shared() % 2 == 0 && has_shares(kind);
  in_place = shared() % 3 == 0 && (rank == root || !traits.has_root) && kind != Collective::bcast &&
             kind != Collective::barrier;
  op = std::array{sum, sum, max}[shared() % 3];
  averages = shared() % 4 == 0 && op == sum && traits.reduces;
  options.reproducible = shared() % 4 == 0;
  if (shared() % 3 == 0 && kind != Collective::barrier) options.error_bound = 1e-3;
  count_ = shared() % (std::size_t{2} << shared() % 17);
  if (shared() % 40 == 0) count_ += 270'000;

  const auto lay_out = [&](Side& side, BufferTraits buffer, bool is_incoming) {
    side.is_significant = buffer.counts(rank == root);
    side.stride = 1 + own() % 4 / 3;
    const int other = traits.has_root ? root : rank;
    std::size_t end = 0;
    for (int block = 0; block < (buffer.is_divided ? ranks : 1); ++block) {
      const int peer = buffer.is_divided ? block : other;
      end += varies && !traits.reduces ? own() % 3 : 0;
      side.starts.push_back(buffer.is_divided ? static_cast<std::ptrdiff_t>(end) : 0);
      side.counts.push_back(is_incoming ? count_between(peer, rank) : count_between(rank, peer));
      end += side.counts.back();
    }
    return end;
  };
  const std::size_t sent = lay_out(send, traits.send, false);
  std::size_t received = lay_out(receive, traits.receive, true);
  // These have one type for both buffers.
  if (traits.reduces || kind == Collective::bcast) receive.stride = send.stride;
  if (in_place) (kind == Collective::scatter ? receive : send).is_significant = false;
  if (in_place && traits.reduces) received = sent;
  send.cells.resize(sent * send.stride + 2);
  receive.cells.resize(received * receive.stride + 2);
}

// An alltoallv's counts are symmetric, as they must be in place.
std::size_t DrawnCollective::count_between(int from, int to) const {
  if (!varies) return kind == Collective::barrier ? 0 : count_;
  const int owner = kind == Collective::alltoall      ? from + to
                    : traits_of(kind).send.is_divided ? to
                                                      : from;
  return count_ * ((owner + seed_) % 3) / 2;
}

// Multiples of 1/1024, so that sums are exact in any order.
double DrawnCollective::input(int from, int to, std::size_t index) const {
  const std::size_t block = traits_of(kind).send.is_divided ? to : 0;
  return static_cast<double>((index + 97 * block + 31 * round_) % 5000) / 1024 + 3 * from;
}

double DrawnCollective::result(int from, std::size_t index) const {
  if (only_moves(kind)) return input(from, rank_, index);
  const int operands = kind == Collective::scan     ? rank_ + 1
                       : kind == Collective::exscan ? rank_
                                                    : ranks_;
  if (op == max) return input(operands - 1, rank_, index);
  double total = 0;
  for (int operand = 0; operand < operands; ++operand) total += input(operand, rank_, index);
  return averages ? total / operands : total;
}

bool DrawnCollective::must_be_refused() const {
  if (is_scan(kind)) return averages || options.error_bound;
  return options.error_bound && options.reproducible && !only_moves(kind) && op == sum &&
         ranks_ > 2;
}

void DrawnCollective::fill(int round) {
  round_ = round;
  std::ranges::fill(send.cells, untouched_cell);
  std::ranges::fill(receive.cells, untouched_cell);
  const bool lies_in_receive = in_place && kind != Collective::scatter;
  Side& side = lies_in_receive ? receive : send;
  for (int block = 0; block < std::ssize(send.counts); ++block) {
    const std::ptrdiff_t start = !lies_in_receive || !only_moves(kind)
                                     ? send.starts[block]
                                     : receive.starts[kind == Collective::alltoall ? block : rank_];
    for (std::size_t index = 0; index < send.counts[block]; ++index)
      side.data()[(start + index) * side.stride] = input(rank_, block, index);
  }
  send_before_ = send.cells;
  receive_before_ = receive.cells;
}

bool DrawnCollective::is_right() const {
  std::vector<double> rest = receive.cells;
  for (int block = 0; receive.is_significant && block < std::ssize(receive.counts); ++block) {
    const int from = traits_of(kind).receive.is_divided ? block : root;
    for (std::size_t index = 0; index < receive.counts[block]; ++index) {
      const std::size_t cell = 1 + (receive.starts[block] + index) * receive.stride;
      const double allowed = options.error_bound ? *options.error_bound + 1e-12 : 0;
      if (!(std::abs(rest[cell] - result(from, index)) <= allowed)) return false;
      rest[cell] = receive_before_[cell];
    }
  }
  return rest == receive_before_ && send.cells == send_before_;
}

std::string DrawnCollective::description() const {
  return fmt::format("seed {}: {}{}{}{}{}, count {}, root {}, rank {} of {}", seed_,
                     name_of(function_for(kind, varies, timing)), in_place ? ", in place" : "",
                     averages ? ", avg" : "", options.reproducible ? ", reproducible" : "",
                     options.error_bound ? ", bound" : "", count_, root, rank_, ranks_);
}

}  // namespace allfold::testing
