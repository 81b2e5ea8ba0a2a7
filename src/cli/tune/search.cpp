#include "cli/tune/search.hpp"

#include "cli/bench/collective_contest.hpp"
#include "cli/bench/timing.hpp"
#include "cli/ranks/agreement.hpp"
#include "mpi/collectives.hpp"

namespace allfold::cli::tune {
namespace {

using schedule::Override;
using schedule::Rule;

/// A rule must be this many times as fast, in each of so many fresh rounds.
constexpr double clear_win = 1.1;
constexpr int rounds_to_win = 3;

/// Every wish that gives another plan than the default, and than the others.
std::vector<Override> wishes_for(const schedule::Problem& problem, const schedule::NodeMap& map) {
  constexpr std::size_t most_pieces = 64;
  const std::size_t bytes = (problem.units * problem.unit_size).value();
  std::vector<schedule::Choice> plans{schedule::choose(problem, map)};
  std::vector<Override> wishes;
  for (const schedule::Recipe& recipe : schedule::recipes()) {
    for (const bool is_flat : {false, true}) {
      for (const std::size_t piece : {4 << 20, 1 << 20, 256 << 10, 64 << 10, 8 << 10, 4000}) {
        if (recipe.kind != problem.kind || (piece < (4 << 20) && piece * most_pieces < bytes))
          continue;
        const Override wish{recipe.algorithm, is_flat, piece};
        const schedule::Choice plan = schedule::choose(problem, map, wish);
        const auto is_alike = [&](const schedule::Choice& other) {
          return other.shape == plan.shape && std::min(other.chunk_length, problem.units) ==
                                                  std::min(plan.chunk_length, problem.units);
        };
        if (std::ranges::any_of(plans, is_alike)) continue;
        plans.push_back(plan);
        wishes.push_back(wish);
      }
    }
  }
  return wishes;
}

}  // namespace

/// One collective at one size, under a rule on each side.
class Search::Match {
 public:
  Match(const Search& search, Collective kind, std::size_t bytes, const bench::Workload& work)
      : search_{search},
        label_{fmt::format("{} of {} bytes, under a trial rule", traits_of(kind).name, bytes)},
        contest_{bench::make_collective_contest(
            kind, work, {}, [=, this](bench::Side side, void* in, void* out, int count) {
              perform(kind, work, search_.comms_[static_cast<std::size_t>(side)], in, out, count);
            })} {
    all_or_none([&] { contest_->resize(bytes); });
  }

  /// From now on, calls are the drop-in's and not the C++ API's.
  void allow_forwarding() { may_forward_ = true; }

  /// How many times as fast `second` is, or nothing once the time is up.
  std::optional<double> ratio(const Rule& first, const Rule& second) {
    if (search_.is_out_of_time()) return {};
    follow(search_.comms_[0], first);
    follow(search_.comms_[1], second);
    return bench::time_contest(*contest_, label_, search_.round_).ratio;
  }

  /// The least gain over all rounds, if each is clear. `first_wins` asks the opposite.
  std::optional<double> win(const Rule& first, const Rule& second, bool first_wins = false) {
    double least = std::numeric_limits<double>::infinity();
    for (int round = 0; round < rounds_to_win; ++round) {
      const auto gain = ratio(first, second);
      if (!gain) return {};
      least = std::min(least, first_wins ? 1 / *gain : *gain);
      if (least < clear_win) return {};
    }
    return least;
  }

 private:
  static void follow(MPI_Comm comm, const Rule& rule) {
    mpi::CommunicatorState::of(comm).reconfigure([&](engine::TeamOptions& options) {
      options.tuning = std::make_shared<const schedule::Tuning>(schedule::Tuning{.rules = {rule}});
    });
  }

  void perform(Collective kind, const bench::Workload& work, MPI_Comm comm, void* in, void* out,
               int count) const {
    const auto own_call = [&] { return bench::call_mpi(kind, work, comm, in, out, count); };
    const mpi::OwnCall native{own_call};
    const mpi::Caller caller{comm, {}, may_forward_ ? &native : nullptr};
    if (only_moves(kind)) {
      mpi::perform(mpi::MoveArguments{kind, in, {count}, work.type, out, {count}, work.type},
                   caller);
    } else {
      mpi::perform(mpi::ReductionArguments{kind, in, out, {count}, work.type, work.op}, caller);
    }
  }

  const Search& search_;
  std::string label_;
  bool may_forward_ = false;
  std::unique_ptr<bench::Contest> contest_;
};

Search::Search(std::chrono::duration<double> budget, std::size_t rounds, const bench::Field* field)
    : budget_{budget}, field_{field} {
  for (MPI_Comm& comm : comms_) {
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    mpi::CommunicatorState& state = mpi::CommunicatorState::of(comm);
    state.reconfigure([](engine::TeamOptions& options) { options.tuning = nullptr; });
    state.set_policy({});
  }
  // Ranks may have been given different budgets, but must take as many samples.
  double seconds = budget.count();
  MPI_Bcast(&seconds, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  constexpr double longest_round = 0.04;
  round_ =
      std::chrono::duration<double>{std::min(longest_round, seconds / static_cast<double>(rounds))};
}

Search::~Search() {
  for (MPI_Comm& comm : comms_) MPI_Comm_free(&comm);
}

bool Search::is_out_of_time() const {
  int is_over = std::chrono::steady_clock::now() - began_ >= budget_ ? 1 : 0;
  MPI_Allreduce(MPI_IN_PLACE, &is_over, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
  return is_over != 0;
}

Search::Finding Search::best_for(Collective kind, std::size_t bytes) {
  // A rule reaches down only: just above its size, the MPI may change protocol.
  Finding best{{kind, bytes / 2 + 1, bytes}};
  const Bytes unit{only_moves(kind) ? 1 : sizeof(float)};
  const schedule::Problem problem{
      .kind = kind,
      .units = Bytes{bytes} / unit,
      .unit_size = unit,
      .may_use_nodes = mpi::CommunicatorState::of(comms_[0]).team()->channel() != nullptr};
  {
    Match match{*this, kind, bytes,
                bench::workload_named(only_moves(kind) ? "float" : "float sum")};
    if (nodes() > 1) try_algorithms(match, problem, best);
    try_forwarding(match, problem, best);
  }
  if (field_ != nullptr && kind != Collective::scan && kind != Collective::exscan) {
    try_compression(bytes, best);
  }
  return best;
}

bool Search::confirms(const Rule& rule) {
  const std::size_t bytes = rule.most < 64 ? rule.most : rule.most / 4 * 3;
  const Rule usual{rule.kind, rule.least, rule.most};
  Finding plain{rule};
  plain.rule.compresses.reset();
  if (rule.forwards || rule.wish.algorithm) {
    Match match{*this, rule.kind, bytes,
                bench::workload_named(only_moves(rule.kind) ? "float" : "float sum")};
    match.allow_forwarding();
    if (!match.win(plain.rule, usual, true)) return false;
  }
  if (rule.compresses) try_compression(rule.most, plain);
  return plain.rule.compresses == rule.compresses;
}

void Search::try_algorithms(Match& match, const schedule::Problem& problem, Finding& best) const {
  Rule leader = best.rule;
  double lead = clear_win;
  for (const Override& wish : wishes_for(problem, map())) {
    Rule rule = best.rule;
    rule.wish = wish;
    if (const double gain = match.ratio(best.rule, rule).value_or(0); gain > lead) {
      leader = rule;
      lead = gain;
    }
  }
  if (!leader.wish.algorithm) return;
  if (const auto gain = match.win(best.rule, leader)) {
    best = {leader, fmt::format(" another algorithm or piece {:.2f}x", *gain)};
  }
}

void Search::try_forwarding(Match& match, const schedule::Problem& problem, Finding& best) const {
  match.allow_forwarding();
  Rule serving = best.rule;
  Rule forwarding = best.rule;
  forwarding.forwards = true;
  const schedule::Choice usual = schedule::choose(problem, map());
  if (nodes() == 1 || !usual.mpi_is_level) {
    if (const auto gain = match.win(serving, forwarding)) {
      best = {forwarding, best.gains + fmt::format(" forwarding {:.2f}x", *gain)};
    }
    return;
  }
  // Here the default is to forward, and a rule that names an algorithm would end that.
  if (!serving.wish.algorithm) serving.wish = {usual.shape.recipe->algorithm, true};
  if (const auto gain = match.win(forwarding, serving)) {
    best = {serving, best.gains + fmt::format(" not forwarding {:.2f}x", *gain)};
  } else if (best.rule.wish.algorithm) {
    best.rule = forwarding;
  }
}

void Search::try_compression(std::size_t bytes, Finding& best) const {
  const Collective kind = best.rule.kind;
  Match match{*this, kind, bytes, bench::workload_of(*field_, map().ranks())};
  match.allow_forwarding();
  Rule compressed = best.rule;
  compressed.compresses = true;
  const Bytes whole = Bytes{bytes}.times(has_shares(kind) ? map().ranks() : 1);
  const bool is_usual = nodes() > 1 && whole >= engine::compression_threshold;
  mpi::CommunicatorState& state = mpi::CommunicatorState::of(comms_[1]);
  state.set_policy({field_->bound(), field_->bound(), field_->bound(), field_->fill()});
  const auto gain = match.win(best.rule, compressed, is_usual);
  state.set_policy({});
  if (!gain) return;
  best.rule.compresses = !is_usual;
  best.gains += fmt::format(" {}compressing {:.2f}x", is_usual ? "not " : "", *gain);
}

}  // namespace allfold::cli::tune
