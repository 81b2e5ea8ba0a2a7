// Takes the feature axis one tile at a time, so that what the edges gather stays in cache.

#include <algorithm>
#include <cstring>

#include "core/divide.hpp"
#include "core/element.hpp"
#include "core/floats.hpp"
#include "core/threads.hpp"
#include "graph/host/passes.hpp"
#include "graph/host/real.hpp"
#include "graph/host/tile.hpp"

namespace allfold::graph {
namespace {

long knob(const char* name, long otherwise) { const char* v = getenv(name); return v ? atol(v) : otherwise; }

/// The nodes whose own rows a kernel call takes through the stack.
constexpr std::size_t run_length = 32;
constexpr std::size_t rows_per_task = 1024;
constexpr std::size_t weights_per_task = 16384;
/// Less work than this, in tiles of edges and nodes, is done before a second thread has started.
constexpr std::size_t work_per_thread = 4096;

struct alignas(memory::cache_line) RunBuffer {
  std::byte bytes[run_length * tile_bytes];
};

/// Calls `work(first, count)` for parts of a range.
template <class Work>
void share_range(std::size_t size, std::size_t part, int threads, const Work& work) {
  share_out(divide_up(size, part), threads, [&](std::size_t index, int /*thread*/) {
    work(index * part, std::min(part, size - index * part));
  });
}

/// What forward and backward share. Either each thread works through tiles of its own, or all work
/// on one tile together; the sums are the same.
class TiledPass {
 protected:
  TiledPass(const EdgeList& edges, const Order& order, const Task& task, kernels::SimdTarget target,
            int threads)
      : edges_{edges},
        order_{order},
        task_{task},
        kernels_{tile_kernels(task, target)},
        tiles_{count_tiles(task)},
        weights_{Count{edges.size()}.times(task.type == Scalar::float64 ? 8 : 4)} {
    const std::size_t work = (Count{edges.size()} + Count{order.blocks.back()}).times(tiles_).value();
    threads_ = static_cast<int>(std::clamp<std::size_t>(work / work_per_thread, 1, threads));
  }

  /// For a pass that gathers `gathered` matrices of `rows` rows, and writes `written` bytes.
  void prepare(std::size_t gathered, std::size_t rows, std::size_t own_rows) {
    const bool is_even = tiles_ % threads_ == 0 || tiles_ >= 4 * static_cast<std::size_t>(threads_);
    const bool is_small = static_cast<long>(gathered * rows) <= knob("K_APART", 1 << 16);
    // A weight's gradient is a sum over the tiles, whose order must not vary.
    const bool works_apart = is_even && is_small && task_.weight_gradient == nullptr;
    teams_ = works_apart ? threads_ : 1;
    team_size_ = works_apart ? 1 : threads_;
    // In place, rows that are a power of two apart would share a few sets of the cache.
    packing_pays_ = tiles_ > 1 && edges_.size() >= knob("K_PACK", 8) * rows;
    const std::size_t shape_tiles = gathered * rows;
    const bool packs = packing_pays_ || !Tile{task_, kernels_, 0}.is_direct() ||
                       !Tile{task_, kernels_, tiles_ - 1}.is_direct();
    team_tiles_ = (Count{edges_.shape().relations} + Count{packs ? shape_tiles : 0} + Count{own_rows}).value();
    scratch_ = Array<std::byte>{Count{team_tiles_}.times(tile_bytes).times(teams_)};
  }

  /// Gives `work` each tile, and the scratch of the team that has it.
  template <class Work>
  void for_each_tile(const Work& work) const {
    share_out(tiles_, teams_, [&](std::size_t index, int team) {
      work(Tile{task_, kernels_, index}, scratch_.data() + team * team_tiles_ * tile_bytes);
    });
  }

  static Rows take(std::byte*& scratch, std::size_t rows) {
    return {std::exchange(scratch, scratch + rows * tile_bytes)};
  }

  Rows pack(const Tile& tile, const std::byte* matrix, std::size_t rows, std::byte*& scratch) const {
    const Rows packed = take(scratch, rows);
    share_range(rows, rows_per_task, team_size_, [&](std::size_t first, std::size_t count) {
      tile.pack(matrix, first, count, {packed[first]});
    });
    return packed;
  }

  /// A matrix that edges read at random.
  Rows gather(const Tile& tile, const std::byte* matrix, std::size_t rows, std::byte*& scratch) const {
    if (matrix == nullptr || edges_.size() == 0) return {};
    if (tile.is_direct() && !packing_pays_) return tile.in_place(matrix, 0);
    return pack(tile, matrix, rows, scratch);
  }

  /// Whether a result is too large for the cache, and aligned for stores that pass it.
  [[nodiscard]] bool should_stream(const std::byte* matrix, std::size_t matrices) const {
    const std::size_t row_size = task_.width * size_of(Element{task_.type}).value();
    return (reinterpret_cast<std::uintptr_t>(matrix) | row_size) % memory::cache_line == 0 &&
           static_cast<long>(order_.blocks.back() * row_size * matrices) >= knob("K_STREAM", 8 << 20);
  }

  /// Calls `work(edge, position)` for each edge of the order, and `T{}`.
  template <class Work>
  void for_each_weight(const Work& work) const {
    with_float(task_.type, [&]<class T>(T zero) {
      share_range(edges_.size(), weights_per_task, threads_, [&](std::size_t first, std::size_t count) {
        for (std::size_t edge = first; edge < first + count; ++edge) {
          work(edge, order_.positions[edge], zero);
        }
      });
    });
  }

  /// Puts the weights in the order of the links. `starts`, if given, divides them by row degrees.
  void order_weights(const std::uint64_t* starts) {
    for_each_weight([&]<class T>(std::size_t edge, std::size_t position, T /*zero*/) {
      using Real = RealOf<T>;
      const auto* given = reinterpret_cast<const T*>(task_.weight);
      const Real weight = given == nullptr ? 1 : static_cast<Real>(given[position]);
      reinterpret_cast<Real*>(weights_.data())[edge] = per_degree(weight, edge, starts);
    });
  }

  template <class Real>
  Real per_degree(Real value, std::size_t edge, const std::uint64_t* starts) const {
    if (starts == nullptr) return value;
    const std::uint64_t row = link_format(edges_.shape()).node(order_.links[edge]);
    return value / static_cast<Real>(starts[row + 1] - starts[row]);
  }

  [[nodiscard]] NodeRun begin_run(Rows relation, bool streams) const {
    return {task_.type, link_format(edges_.shape()), 0, nullptr, order_.links.data(), weights_.data(), relation, streams};
  }

  /// Points `run` at each stretch of a block in turn, and calls `work` with its first node.
  template <class Work>
  void for_each_run(std::size_t block, const Tile& tile, NodeRun& run, const Work& work) const {
    const std::size_t end = order_.blocks[block + 1];
    for (std::size_t first = order_.blocks[block]; first < end; first += run.nodes) {
      run.nodes = tile.is_direct() ? end - first : std::min(run_length, end - first);
      run.starts = &order_.starts[first];
      work(first);
    }
  }

  const EdgeList& edges_;
  const Order& order_;
  const Task& task_;
  const TileKernels kernels_;
  const std::size_t tiles_;
  int threads_;
  int team_size_ = 1;

 private:
  Array<std::byte> weights_;
  Array<std::byte> scratch_;
  std::size_t team_tiles_ = 0;
  int teams_ = 1;
  bool packing_pays_ = false;
};

class ForwardPass : TiledPass {
 public:
  ForwardPass(const EdgeList& edges, const Task& task, kernels::SimdTarget target, int threads)
      : TiledPass{edges, edges.by_row(), task, target, threads},
        outputs_{task.aggregate == Aggregate::pna ? std::size_t{slots} : 1} {}

  void run() {
    prepare(1, edges_.shape().columns, 0);
    order_weights(nullptr);
    const bool streams = std::all_of(task_.out, task_.out + outputs_, [&](const std::byte* out) {
      return should_stream(out, outputs_);
    });
    for_each_tile([&](const Tile& tile, std::byte* scratch) {
      const Rows relation = pack(tile, task_.relation, edges_.shape().relations, scratch);
      const ForwardRun run{begin_run(relation, streams && tile.is_direct()),
                           task_.aggregate == Aggregate::mean,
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
            tile.is_direct() ? tile.in_place(task_.out[slot], first) : Rows{buffers[slot].bytes};
      }
      kernels_.forward(run);
      for (std::size_t slot = 0; slot < outputs_ && !tile.is_direct(); ++slot) {
        tile.unpack(run.out[slot], run.nodes, task_.out[slot], first);
      }
    });
  }

  std::size_t outputs_;
};

/// One walk by column gives all three gradients. That of the relations has a partial sum for each
/// block, and those are added in order.
class BackwardPass : TiledPass {
 public:
  BackwardPass(const EdgeList& edges, const Task& task, kernels::SimdTarget target, int threads)
      : TiledPass{edges, edges.by_column(), task, target, threads},
        blocks_{order_.blocks.size() - 1},
        relations_{task.relation_gradient == nullptr ? 0 : edges.shape().relations},
        of_weights_{Count{task.weight_gradient == nullptr ? 0 : edges.size()}} {}

  void run() {
    const std::size_t gathered = std::ranges::count_if(task_.out, std::identity{}) +
                                 std::ranges::count_if(task_.out_gradient, std::identity{});
    const std::size_t wave = std::min<std::size_t>(blocks_, 8 * static_cast<std::size_t>(threads_));
    prepare(gathered, edges_.shape().rows, Count{relations_}.times(wave + 1).value());
    const bool is_mean = task_.aggregate == Aggregate::mean && edges_.size() != 0;
    const std::uint64_t* row_starts = is_mean ? edges_.by_row().starts.data() : nullptr;
    order_weights(row_starts);
    if (task_.weight_gradient != nullptr) std::fill_n(of_weights_.data(), edges_.size(), 0);
    for_each_tile([&](const Tile& tile, std::byte* scratch) {
      run_tile(tile, scratch, team_size_ == 1 ? 1 : wave);
    });
    if (task_.weight_gradient == nullptr) return;
    for_each_weight([&]<class T>(std::size_t edge, std::size_t position, T /*zero*/) {
      const auto sum = reinterpret_cast<const RealOf<T>*>(of_weights_.data())[edge];
      reinterpret_cast<T*>(task_.weight_gradient)[position] =
          round_to<T>(per_degree(sum, edge, row_starts));
    });
  }

 private:
  void run_tile(const Tile& tile, std::byte* scratch, std::size_t wave) const {
    const bool streams = tile.is_direct() && should_stream(task_.input_gradient, 1);
    BackwardRun run{begin_run(pack(tile, task_.relation, edges_.shape().relations, scratch), streams)};
    for (std::size_t slot = 0; slot < slots; ++slot) {
      run.out[slot] = gather(tile, task_.out[slot], edges_.shape().rows, scratch);
      run.out_gradient[slot] = gather(tile, task_.out_gradient[slot], edges_.shape().rows, scratch);
    }
    run.weight_gradient = reinterpret_cast<std::byte*>(of_weights_.data());
    const Rows total = take(scratch, relations_);
    const Rows partials{scratch, relations_ * tile_bytes};
    if (relations_ != 0) std::memset(total.base, 0, relations_ * tile_bytes);
    for (std::size_t first = 0; first < blocks_; first += wave) {
      const std::size_t count = std::min(wave, blocks_ - first);
      share_out(count, team_size_, [&](std::size_t i, int /*thread*/) {
        run_block(first + i, tile, run, relations_ == 0 ? nullptr : partials[i]);
      });
      share_range(relations_, 64, team_size_, [&](std::size_t relation, std::size_t length) {
        for (std::size_t i = 0; i < count; ++i) {
          kernels_.add(partials[i] + relation * tile_bytes, total[relation], length);
        }
      });
    }
    if (relations_ != 0) tile.unpack(total, relations_, task_.relation_gradient, 0);
  }

  void run_block(std::size_t block, const Tile& tile, BackwardRun run, std::byte* partial) const {
    if (partial != nullptr) std::memset(partial, 0, relations_ * tile_bytes);
    run.relation_gradient = {partial};
    RunBuffer input;
    RunBuffer of_input;
    for_each_run(block, tile, run, [&](std::size_t first) {
      if (tile.is_direct()) {
        run.input = tile.in_place(task_.input, first);
        run.input_gradient = tile.in_place(task_.input_gradient, first);
        return kernels_.backward(run);
      }
      run.input = {input.bytes};
      run.input_gradient = {of_input.bytes};
      tile.pack(task_.input, first, run.nodes, run.input);
      kernels_.backward(run);
      if (task_.input_gradient == nullptr) return;
      tile.unpack(run.input_gradient, run.nodes, task_.input_gradient, first);
    });
  }

  std::size_t blocks_;
  std::size_t relations_;  // 0 unless their gradient is wanted.
  Array<double> of_weights_;  // Room for the widest type of the kernels.
};

}  // namespace

void tiled_forward(const EdgeList& edges, const Task& task, kernels::SimdTarget target,
                   int threads) {
  if (task.width != 0) ForwardPass{edges, task, target, threads}.run();
}

void tiled_backward(const EdgeList& edges, const Task& task, kernels::SimdTarget target,
                    int threads) {
  if (task.width == 0) return reference_backward(edges, task);  // It has only zeros to write.
  BackwardPass{edges, task, target, threads}.run();
}

}  // namespace allfold::graph
