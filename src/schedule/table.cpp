#include "schedule/table.hpp"

#include <bit>
#include <limits>
#include <string>

#include "core/divide.hpp"

namespace allfold::schedule {
namespace {

constexpr std::size_t kib = 1 << 10;
constexpr std::size_t any_size = std::numeric_limits<std::size_t>::max();
constexpr int any_team = std::numeric_limits<int>::max();

/// The first row that fits a problem wins. It goes through node leaders if it can.
struct Row {
  Collective kind;
  int most_members;        ///< Leaders in a hierarchical form, or else ranks.
  std::size_t most_bytes;  ///< In the message, or in the longest share.
  Algorithm algorithm;
  std::size_t chunk_bytes;
  bool is_flat = false;
  bool needs_cube = false;
};

constexpr auto list_rows() {
  using enum Collective;
  using enum Algorithm;
  constexpr bool flat = true;
  constexpr bool cube = true;
  return std::to_array<Row>({
      {allreduce, 2, 4000, recursive_doubling, 4000},
      // Two halves stay under the 4 KiB up to which Open MPI sends without a handshake.
      {allreduce, 2, 8000, halving_doubling, 4000},
      {allreduce, 2, 512 * kib, recursive_doubling, 512 * kib},
      {allreduce, any_team, 8 * kib, recursive_doubling, 256 * kib},
      {allreduce, 2, any_size, halving_doubling, 512 * kib},
      {allreduce, any_team, 1024 * kib, halving_doubling, 512 * kib},
      {allreduce, 64, any_size, ring, 512 * kib},
      {allreduce, any_team, any_size, halving_doubling, 512 * kib},
      {reduce, 2, any_size, binomial_tree, 2048 * kib},
      {reduce, any_team, 8 * kib, binomial_tree, 256 * kib},
      {reduce, any_team, any_size, halving_doubling, 512 * kib},
      {reduce_scatter, 3, any_size, direct, 512 * kib},
      {reduce_scatter, 4, 256, recursive_doubling, 256},
      {reduce_scatter, any_team, 4 * kib, halving_doubling, 4 * kib},
      {reduce_scatter, any_team, 256 * kib, halving_doubling, 256 * kib, flat, cube},
      {reduce_scatter, any_team, any_size, ring, 512 * kib},
      {reduce_scatter, any_team, any_size, direct, 512 * kib},
      {scan, 2, 4096 * kib, recursive_doubling, 1024 * kib},
      {scan, any_team, 256 * kib, recursive_doubling, 256 * kib},
      {scan, any_team, any_size, ring, 256 * kib},
      {exscan, 2, any_size, recursive_doubling, 4096 * kib},
      {exscan, any_team, 256 * kib, recursive_doubling, 256 * kib},
      {exscan, any_team, any_size, ring, 256 * kib},
      {bcast, 2, any_size, binomial_tree, 4096 * kib},
      {bcast, 4, 256 * kib, binomial_tree, 256 * kib},
      {bcast, 4, any_size, pipelined_tree, 256 * kib},
      {bcast, any_team, 8 * kib, knomial_tree, 256 * kib},
      {bcast, any_team, 32 * kib, binomial_tree, 256 * kib},
      {bcast, any_team, any_size, halving_doubling, 512 * kib, !flat, cube},
      {bcast, any_team, 2048 * kib, halving_doubling, 512 * kib},
      {bcast, 16, any_size, ring, 256 * kib},
      {bcast, any_team, 8192 * kib, halving_doubling, 512 * kib},
      {bcast, 64, any_size, ring, 256 * kib},
      {bcast, any_team, any_size, halving_doubling, 512 * kib},
      {gather, 8, any_size, direct, 1024 * kib},
      {gather, any_team, 16 * kib, knomial_tree, 16 * kib},
      {gather, any_team, any_size, direct, 1024 * kib},
      {scatter, 8, any_size, direct, 1024 * kib},
      {scatter, any_team, 512, knomial_tree, 2 * kib},
      {scatter, any_team, any_size, direct, 1024 * kib},
      {allgather, 2, 8 * kib, ring, 8 * kib},
      {allgather, any_team, 8 * kib, recursive_doubling, 8 * kib},
      {allgather, 2, any_size, ring, 2048 * kib, flat},
      {allgather, any_team, 256 * kib, recursive_doubling, 256 * kib, flat, cube},
      {allgather, any_team, any_size, ring, 2048 * kib, flat},
      {alltoall, any_team, any_size, direct, 512 * kib},
  });
}

constexpr auto rows = list_rows();
constexpr std::size_t forced_chunk_bytes = 256 * kib;
constexpr int pipeline_depth = 4;
/// To halve less than twice this saves less than the hop that joins the halves again.
constexpr std::size_t shortest_half = 8 * kib;

int members_of(const Shape& shape, const NodeMap& map) {
  return shape.is_hierarchical ? map.nodes() : map.ranks();
}

/// Unless the members are a power of two, some pass whole operands to a twin. Shares would also be
/// padded to the longest, and cross a node's link once for each of its ranks.
bool suits_a_cube(const Problem& problem, const Shape& shape, const NodeMap& map) {
  return (problem.kind == Collective::allgather ||
          std::has_single_bit(static_cast<unsigned>(members_of(shape, map)))) &&
         (!has_shares(problem.kind) || (!problem.shares_vary && map.nodes() == map.ranks()));
}

/// The form of `algorithm` that solves the problem, if there is one.
std::optional<Shape> shape_for(const Problem& problem, const NodeMap& map, Algorithm algorithm,
                               bool is_flat) {
  const std::span all = recipes();
  const auto recipe = std::ranges::find_if(all, [&](const Recipe& candidate) {
    return candidate.kind == problem.kind && candidate.algorithm == algorithm;
  });
  if (recipe == all.end() || (!problem.commutes && !recipe->keeps_order)) return std::nullopt;
  if (has_private_sizes(problem.kind, problem.shares_vary) && algorithm != Algorithm::direct) {
    return std::nullopt;
  }
  // A node would fold the unused ends of the shorter shares' slots.
  const bool folds_gaps = problem.shares_vary && recipe->is_allreduce;
  Shape shape{&*recipe,
              !is_flat && problem.may_use_nodes && !folds_gaps &&
                  has_hierarchical_form(*recipe, map) && (problem.commutes || map.is_consecutive()),
              recipe->cut == Cut::per_share ? map.ranks() : 1, problem.root};
  if (recipe->cut == Cut::per_share && (recipe->slots_per_chunk > 0 || shape.is_hierarchical) &&
      problem.unit_size.times(shape.slot_bound()) > scratch_budget) {
    return std::nullopt;
  }
  return shape;
}

int chunks_for(const Shape& shape, const NodeMap& map, const Problem& problem, bool is_long) {
  const int members = members_of(shape, map);
  switch (shape.recipe->cut) {
    case Cut::pipeline: return is_long ? pipeline_depth : 1;
    case Cut::per_member:
      if (shape.recipe->algorithm == Algorithm::ring) return 2 * members;
      return static_cast<int>(std::bit_floor(std::clamp<std::size_t>(
          std::min(problem.units * problem.unit_size, scratch_budget).value() / shortest_half, 2,
          members)));
    default: return shape.chunks;
  }
}

Choice cut_up(Shape shape, const Problem& problem, const NodeMap& map, std::size_t chunk_bytes) {
  const std::size_t units = std::max<std::size_t>(1, problem.units.value());
  const std::size_t affordable = (scratch_budget / problem.unit_size).value();
  std::size_t longest = std::max<std::size_t>(1, chunk_bytes / problem.unit_size.value());
  Shape deepest = shape;
  deepest.chunks = chunks_for(shape, map, problem, true);
  while (shape.recipe->cut != Cut::per_share && deepest.chunks > 1 &&
         std::cmp_greater(deepest.slot_bound(), affordable) &&
         (shape.recipe->slots_per_chunk > 0 || shape.is_hierarchical)) {
    deepest.chunks /= 2;
  }
  longest = std::clamp<std::size_t>(affordable / deepest.slot_bound(), 1, longest);
  shape.chunks = std::min(deepest.chunks, chunks_for(shape, map, problem, units > longest));
  // A mover's chunks must not depend on its size, which a receiver may overstate. Where halves do,
  // the root announces it.
  if (only_moves(problem.kind) && shape.recipe->cut != Cut::per_member)
    return {shape, Count{longest}, true};
  const std::size_t chunks = has_shares(problem.kind) ? 1 : shape.chunks;
  const std::size_t windows = divide_up(divide_up(units, chunks), longest);
  return {shape, Count{divide_up(divide_up(units, chunks), windows)}, only_moves(problem.kind)};
}

}  // namespace

Override Override::named(std::string_view name) {
  if (name == "auto" || name == "flat") return {std::nullopt, name == "flat"};
  std::string known = "auto, flat";
  for (const bool is_flat : {false, true}) {
    for (std::size_t index = 0; index < algorithm_names.size(); ++index) {
      const std::string candidate = (is_flat ? "flat_" : "") + std::string{algorithm_names[index]};
      if (name == candidate) return {static_cast<Algorithm>(index), is_flat};
      known += ", " + candidate;
    }
  }
  fail(ErrorCode::invalid_setting, "ALLFOLD_ALGORITHM is '{}', which is none of: {}", name, known);
}

Choice choose(const Problem& problem, const NodeMap& map, Override wish) {
  if (problem.required) wish.algorithm = problem.required;
  if (wish.algorithm) {
    if (const auto shape = shape_for(problem, map, *wish.algorithm, wish.is_flat)) {
      Choice choice = cut_up(*shape, problem, map,
                             wish.chunk_bytes != 0 ? wish.chunk_bytes : forced_chunk_bytes);
      choice.mpi_is_level = false;
      return choice;
    }
  }
  const bool size_is_shared = !has_private_sizes(problem.kind, problem.shares_vary);
  const std::size_t bytes = size_is_shared ? (problem.units * problem.unit_size).value() : any_size;
  for (const Row& row : rows) {
    if (row.kind != problem.kind || bytes > row.most_bytes) continue;
    const auto shape = shape_for(problem, map, row.algorithm, row.is_flat || wish.is_flat);
    if (!shape || members_of(*shape, map) > row.most_members) continue;
    if (row.needs_cube && !suits_a_cube(problem, *shape, map)) continue;
    Choice choice = cut_up(*shape, problem, map, row.chunk_bytes);
    choice.mpi_is_level = choice.mpi_is_level && !shape->is_hierarchical && !wish.is_flat;
    return choice;
  }
  fail(ErrorCode::invalid_argument, "the table has no algorithm for this collective");
}

}  // namespace allfold::schedule
