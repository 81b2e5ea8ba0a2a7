#include "graph/host/tiled_pass.hpp"

namespace allfold::graph {
namespace {

class ForwardPass : TiledPass {
 public:
  ForwardPass(const EdgeList& edges, const Task& task, kernels::SimdTarget target, int threads)
      : TiledPass{edges, edges.by_row(), task, target, threads},
        outputs_{task.aggregate == Aggregate::pna ? std::size_t{slots} : 1} {}

  void run() {
    prepare(1, edges_.shape().columns, Count{});
    order_weights(nullptr);
    const bool streams = std::all_of(task_.out, task_.out + outputs_, [&](const std::byte* out) {
      return should_stream(out, outputs_);
    });
    for_each_tile([&](const Tile& tile, std::byte* scratch) {
      const ForwardRun run{begin_run(tile, scratch, streams && tile.is_direct()),
                           gather(tile, task_.input, edges_.shape().columns, scratch)};
      share_out(order_.blocks.size() - 1, team_size_,
                [&](std::size_t block, int /*thread*/) { run_block(block, tile, run); });
    });
  }

 private:
  void run_block(std::size_t block, const Tile& tile, ForwardRun run) const {
    RunBuffer buffers[slots];
    for_each_run(block, tile, run, [&](std::size_t first) {
      for (std::size_t slot = 0; slot < outputs_; ++slot) {
        run.out[slot] =
            tile.is_direct() ? tile.in_place(task_.out[slot], first) : buffers[slot].of(tile);
      }
      if (task_.aggregate == Aggregate::shares) {
        run.extreme = own_rows(tile, task_.out[max_slot], first, run.nodes, buffers[max_slot]);
        run.gradient =
            own_rows(tile, task_.out_gradient[max_slot], first, run.nodes, buffers[min_slot]);
      }
      kernels_.forward(run);
      for (std::size_t slot = 0; slot < outputs_ && !tile.is_direct(); ++slot) {
        tile.unpack(run.out[slot], run.nodes, task_.out[slot], first);
      }
    });
  }

  std::size_t outputs_;
};

}  // namespace

void tiled_forward(const EdgeList& edges, const Task& task, kernels::SimdTarget target,
                   int threads) {
  if (task.width != 0) ForwardPass{edges, task, target, threads}.run();
}

}  // namespace allfold::graph
