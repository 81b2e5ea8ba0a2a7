#include "schedule/compressed.hpp"

namespace allfold::schedule {
namespace {

/// Up to here, a few hops matter more than the bytes on each.
constexpr Bytes short_compressed_message{64 << 10};

Algorithm usual_for_streams(const Problem& problem, int ranks) {
  using enum Algorithm;
  const bool is_short = problem.units * problem.unit_size <= short_compressed_message;
  switch (problem.kind) {
    // Two ranks send as many values either way, but in a ring half are sums, which take a bit more.
    case Collective::allreduce: return ranks == 2 || is_short ? recursive_doubling : ring;
    case Collective::reduce:
    case Collective::bcast: return is_short ? binomial_tree : pipelined_tree;
    case Collective::gather:
    case Collective::scatter:
    case Collective::alltoall: return direct;
    default: return ring;
  }
}

const Recipe* recipe_for_streams(Collective kind, Algorithm algorithm) {
  const bool sends_single_chunks =
      has_shares(kind) ? algorithm == Algorithm::ring || algorithm == Algorithm::direct
                       : algorithm != Algorithm::halving_doubling;
  for (const Recipe& recipe : recipes()) {
    if (sends_single_chunks && recipe.kind == kind && recipe.algorithm == algorithm) return &recipe;
  }
  return nullptr;
}

using StepIterator = std::vector<Step>::iterator;

bool reads(const Step& step, Place slot) { return step.from == slot || step.right == slot; }

/// The one step that reads what `writer` wrote, or `end`.
StepIterator only_reader(StepIterator writer, StepIterator end) {
  auto reader = end;
  for (auto step = writer + 1; step != end; ++step) {
    if (reads(*step, writer->to) && std::exchange(reader, step) != end) return end;
    if (step->to == writer->to) break;
  }
  return reader;
}

/// Lets a combine do the work of the copy before it, or after it. Says whether `step` is then idle.
bool is_absorbed(StepIterator step, StepIterator end) {
  const bool encodes = step->action == Action::copy && step->from == in_input;
  if (step->to < 0 || (!encodes && step->action != Action::combine)) return false;
  const auto reader = only_reader(step, end);
  if (reader == end) return false;
  if (!encodes) {
    if (reader != step + 1 || reader->action != Action::copy || reader->to != in_output) {
      return false;
    }
    *reader = {Action::combine, 0,          reader->awaits, 0,
               step->chunks,    step->from, step->right,    in_output};
    return true;
  }
  // In place, an output may overwrite the input before the combine comes to it.
  if (reader->action != Action::combine || reads(*reader, in_input) ||
      std::any_of(step, reader, [](const Step& other) { return other.to == in_output; })) {
    return false;
  }
  (reader->from == step->to ? reader->from : reader->right) = in_input;
  return true;
}

}  // namespace

Choice choose_compressed(const Problem& problem, const NodeMap& map, Override wish, Count granule,
                         Count longest) {
  // A flat ring already sends each share over a node's link only once.
  const bool is_hierarchical =
      !wish.is_flat && !has_shares(problem.kind) && map.nodes() > 1 && map.nodes() < map.ranks();
  const int members = is_hierarchical ? map.nodes() : map.ranks();
  const Recipe* recipe =
      wish.algorithm ? recipe_for_streams(problem.kind, *wish.algorithm) : nullptr;
  if (recipe == nullptr)
    recipe = recipe_for_streams(problem.kind, usual_for_streams(problem, members));
  // Several windows run at once, so none needs a pipeline within it.
  const bool is_per_member = recipe->cut == Cut::per_member || recipe->cut == Cut::per_share;
  const Shape shape{recipe, is_hierarchical, is_per_member ? members : 1, problem.root, true};
  if (recipe->cut != Cut::per_member) return {shape, longest};
  std::size_t granules = problem.units.value() / granule.times(members).value() + 1;
  const Bytes least_scratch = (granule * problem.unit_size).times(shape.slot_bound());
  granules = std::clamp<std::size_t>((scratch_budget / least_scratch).value(), 1, granules);
  return {shape, std::min(longest, granule.times(granules))};
}

Schedule build_compressed(const Shape& shape, const NodeMap& map, int rank, bool in_place) {
  Schedule plain = build(shape, map, rank, {.in_place = in_place});
  Schedule fused{{}, plain.slots};
  for (auto step = plain.steps.begin(); step != plain.steps.end(); ++step) {
    if (is_absorbed(step, plain.steps.end())) {
      (step + 1)->awaits |= step->awaits;
    } else {
      fused.steps.push_back(*step);
    }
  }
  return fused;
}

}  // namespace allfold::schedule
