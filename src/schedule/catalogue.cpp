#include "schedule/catalogue.hpp"

namespace allfold::schedule {
namespace {

template <void (*pattern)(const Part&, TreeShape), TreeShape shape>
void on_tree(const Part& part) {
  pattern(part, shape);
}

template <TreeShape shape>
constexpr Pattern reduce_by = on_tree<reduce_by_tree, shape>;
template <TreeShape shape>
constexpr Pattern bcast_by = on_tree<bcast_by_tree, shape>;
template <TreeShape shape>
constexpr Pattern gather_by = on_tree<gather_by_tree, shape>;
template <TreeShape shape>
constexpr Pattern scatter_by = on_tree<scatter_by_tree, shape>;

constexpr auto list_recipes() {
  using enum Collective;
  using enum Algorithm;
  using enum Cut;
  using enum TreeShape;
  constexpr bool any_order = false;
  return std::to_array<Recipe>({
      {allreduce, recursive_doubling, whole, allreduce_by_doubling, allreduce_by_doubling, 0, 2},
      {allreduce, halving_doubling, per_member, allreduce_by_halving, allreduce_by_halving, 0, 2},
      {allreduce, ring, per_member, allreduce_by_ring, allreduce_by_ring, 5, 0, any_order},
      {reduce, binomial_tree, whole, reduce_by<binomial>, reduce_by<binomial>, 3, 0},
      {reduce, pipelined_tree, pipeline, reduce_by<binary>, reduce_by<binary>, 3, 0},
      {reduce, halving_doubling, per_member, reduce_by_halving, reduce_by_halving, 0, 2},
      {reduce, ring, pipeline, reduce_by<chain>, reduce_by<chain>, 3, 0, any_order},
      {reduce_scatter, recursive_doubling, per_share, allreduce_by_doubling, allreduce_by_doubling,
       0, 2, true, true},
      {reduce_scatter, halving_doubling, per_share, reduce_scatter_by_halving, allreduce_by_halving,
       0, 2, true, true},
      {reduce_scatter, ring, per_share, reduce_scatter_by_ring, nullptr, 3, 0, any_order},
      {reduce_scatter, direct, per_share, reduce_scatter_directly, nullptr, 5, 0},
      {scan, recursive_doubling, whole, scan_by_doubling, exscan_by_doubling, 0, 2},
      {scan, ring, pipeline, scan_by_chain, exscan_by_chain, 3, 0},
      {exscan, recursive_doubling, whole, exscan_by_doubling, exscan_by_doubling, 0, 2},
      {exscan, ring, pipeline, exscan_by_chain, exscan_by_chain, 3, 0},
      {bcast, binomial_tree, whole, bcast_by<binomial>, bcast_by<binomial>, 2, 0},
      {bcast, knomial_tree, whole, bcast_by<four_nomial>, bcast_by<four_nomial>, 2, 0},
      {bcast, halving_doubling, per_member, bcast_by_halving, bcast_by_halving, 0, 1},
      {bcast, pipelined_tree, pipeline, bcast_by<binary>, bcast_by<binary>, 2, 0},
      {bcast, ring, pipeline, bcast_by<chain>, bcast_by<chain>, 2, 0},
      {gather, binomial_tree, per_share, gather_by<binomial>, nullptr, 0, 1},
      {gather, knomial_tree, per_share, gather_by<four_nomial>, nullptr, 0, 1},
      {gather, direct, per_share, gather_directly, nullptr, 8, 0},
      {scatter, binomial_tree, per_share, scatter_by<binomial>, nullptr, 0, 1},
      {scatter, knomial_tree, per_share, scatter_by<four_nomial>, nullptr, 0, 1},
      {scatter, direct, per_share, scatter_directly, nullptr, 8, 0},
      {allgather, recursive_doubling, per_share, allgather_by_doubling, allgather_by_doubling, 0,
       1},
      {allgather, ring, per_share, allgather_by_ring, allgather_by_ring, 3, 0},
      {alltoall, direct, per_share, alltoall_directly, nullptr, 15, 0},
  });
}

constexpr auto all_recipes = list_recipes();

void copy_alone(Collective kind, Builder& steps, Range window) {
  if (kind == Collective::bcast || kind == Collective::exscan) return;
  const Value room = steps.spare({0, 1});
  for (int index = 0; index < window.count; ++index) {
    const Value source{in_input, {index, 1}};
    const Value sink{in_output, source.chunks};
    if (kind == Collective::reduce_scatter || !steps.overlap(source, sink)) {
      steps.copy(steps.read(source, room), sink);
    }
  }
}

}  // namespace

std::span<const Recipe> recipes() { return all_recipes; }

int Shape::slot_bound() const {
  const int copies_for_node = is_scan(recipe->kind) ? 3 : 1;
  const int for_node_trees = has_streams && is_hierarchical ? 5 : 0;
  return recipe->fixed_slots + for_node_trees +
         chunks * (recipe->slots_per_chunk + (is_hierarchical ? copies_for_node : 0));
}

bool has_hierarchical_form(const Recipe& recipe, const NodeMap& map) {
  const bool needs_runs = is_scan(recipe.kind) || recipe.kind == Collective::allgather;
  return recipe.among_leaders != nullptr && map.nodes() > 1 && map.nodes() < map.ranks() &&
         (map.is_consecutive() || !needs_runs);
}

bool keeps_order(const Shape& shape, const NodeMap& map) {
  return shape.recipe->keeps_order && (!shape.is_hierarchical || map.is_consecutive());
}

Schedule build(const Shape& shape, const NodeMap& map, int rank, Access access) {
  const Recipe& recipe = *shape.recipe;
  const Range window{0, shape.chunks};
  const Value output{in_output, window};
  Builder steps{recipe.kind, access, shape.has_streams};
  if (map.ranks() == 1) {
    copy_alone(recipe.kind, steps, window);
    return std::move(steps).finish();
  }
  const Part part{steps,
                  Members::everyone(map.ranks(), rank, shape.root),
                  {in_input, window},
                  recipe.is_allreduce ? steps.spare(window) : output};
  if (shape.is_hierarchical) {
    through_leaders(recipe.is_allreduce ? Collective::allreduce : recipe.kind, part, map,
                    recipe.among_leaders);
  } else {
    recipe.flat(part);
  }
  if (recipe.is_allreduce) steps.copy(part.sink.part({rank, 1}), output.part({rank, 1}));
  return std::move(steps).finish();
}

}  // namespace allfold::schedule
