#include <cstring>

#include "graph/host/tiled_pass.hpp"

namespace allfold::graph {
namespace {

/// One walk by column gives all three gradients. That of the relations has a partial sum for each
/// block, and those are added in order.
class BackwardPass : TiledPass {
 public:
  BackwardPass(const EdgeList& edges, const Task& task, kernels::SimdTarget target, int threads)
      : TiledPass{edges, edges.by_column(), task, target, threads},
        blocks_{order_.blocks.size() - 1},
        summed_{task.relation_gradient == nullptr ? 0 : edges.shape().relations},
        of_weights_{Count{task.weight_gradient == nullptr ? 0 : edges.size()}.times(task.heads)} {}

  void run() {
    const std::size_t gathered = std::ranges::count_if(task_.out, std::identity{}) +
                                 std::ranges::count_if(task_.out_gradient, std::identity{});
    const std::size_t wave =
        std::min(blocks_, summed_ == 0 ? blocks_ : 8 * static_cast<std::size_t>(threads_));
    prepare(gathered, edges_.shape().rows, Count{summed_}.times(wave + 1));
    const bool is_mean = task_.aggregate == Aggregate::mean && edges_.size() != 0;
    const std::uint64_t* row_starts = is_mean ? edges_.by_row().starts.data() : nullptr;
    order_weights(row_starts);
    if (task_.weight_gradient != nullptr)
      std::fill_n(of_weights_.data(), edges_.size() * task_.heads, 0);
    for_each_tile([&](const Tile& tile, std::byte* scratch) {
      run_tile(tile, scratch, team_size_ == 1 ? 1 : wave);
    });
    if (task_.weight_gradient == nullptr) return;
    for_each_weight(
        [&]<class T>(std::size_t edge, std::size_t place, std::size_t position, T /*zero*/) {
          const auto sum = reinterpret_cast<const RealOf<T>*>(of_weights_.data())[place];
          reinterpret_cast<T*>(task_.weight_gradient)[position] =
              round_to<T>(per_degree(sum, edge, row_starts));
        });
  }

 private:
  void run_tile(const Tile& tile, std::byte* scratch, std::size_t wave) const {
    const bool streams = tile.is_direct() && should_stream(task_.input_gradient, 1);
    BackwardRun run{begin_run(tile, scratch, streams)};
    for (std::size_t slot = 0; slot < slots; ++slot) {
      run.out[slot] = gather(tile, task_.out[slot], edges_.shape().rows, scratch);
      run.out_gradient[slot] = gather(tile, task_.out_gradient[slot], edges_.shape().rows, scratch);
    }
    if (task_.weight_gradient != nullptr)
      run.weight_gradient = reinterpret_cast<std::byte*>(of_weights_.data()) + weights_of(tile);
    const Rows total = take(tile, scratch, summed_);
    const Rows partials{scratch, summed_ * tile.size()};
    if (summed_ != 0) std::memset(total.base, 0, summed_ * tile.size());
    for (std::size_t first = 0; first < blocks_; first += wave) {
      const std::size_t count = std::min(wave, blocks_ - first);
      share_out(count, team_size_, [&](std::size_t i, int /*thread*/) {
        run_block(first + i, tile, run, summed_ == 0 ? nullptr : partials[i]);
      });
      share_range(summed_, 64, team_size_, [&](std::size_t relation, std::size_t length) {
        for (std::size_t i = 0; i < count; ++i) {
          kernels_.add(partials[i] + relation * tile.size(), total[relation], length * tile.size());
        }
      });
    }
    if (summed_ != 0) tile.unpack(total, summed_, task_.relation_gradient, 0);
  }

  void run_block(std::size_t block, const Tile& tile, BackwardRun run, std::byte* partial) const {
    if (partial != nullptr) std::memset(partial, 0, summed_ * tile.size());
    run.relation_gradient = {partial, tile.size()};
    RunBuffer input;
    RunBuffer of_input;
    const bool is_sum = task_.aggregate == Aggregate::add || task_.aggregate == Aggregate::mean;
    const bool needs_input = !is_sum || partial != nullptr || run.weight_gradient != nullptr;
    for_each_run(block, tile, run, [&](std::size_t first) {
      if (needs_input) run.input = own_rows(tile, task_.input, first, run.nodes, input);
      run.input_gradient =
          tile.is_direct() ? tile.in_place(task_.input_gradient, first) : of_input.of(tile);
      kernels_.backward(run);
      if (tile.is_direct() || task_.input_gradient == nullptr) return;
      tile.unpack(run.input_gradient, run.nodes, task_.input_gradient, first);
    });
  }

  std::size_t blocks_;
  std::size_t summed_;        // The relations, if their gradient is wanted.
  Array<double> of_weights_;  // Room for the widest type of the kernels.
};

}  // namespace

void tiled_backward(const EdgeList& edges, const Task& task, kernels::SimdTarget target,
                    int threads) {
  if (task.width == 0) return reference_backward(edges, task);  // It has only zeros to write.
  BackwardPass{edges, task, target, threads}.run();
}

}  // namespace allfold::graph
