// Takes the feature axis one tile at a time, so that what the edges gather stays in cache.

#pragma once

#include <algorithm>
#include <utility>

#include "core/divide.hpp"
#include "core/element.hpp"
#include "core/floats.hpp"
#include "core/threads.hpp"
#include "graph/host/passes.hpp"
#include "graph/host/real.hpp"
#include "graph/host/tile.hpp"

namespace allfold::graph {

inline constexpr std::size_t rows_per_task = 1024;
inline constexpr std::size_t weights_per_task = 16384;
/// Less work than this, in tiles of edges and nodes, is done before a second thread has started.
inline constexpr std::size_t work_per_thread = 4096;
inline constexpr std::size_t edges_per_packed_row = 8;
inline constexpr std::size_t relation_tiles_in_cache = 2048;
inline constexpr std::size_t widest_band = 64;
inline constexpr Count rows_in_own_cache{4096};
inline constexpr std::size_t streaming_from = std::size_t{8} << 20;

/// For the nodes' own rows, where a kernel call cannot take them in place.
struct alignas(memory::cache_line) RunBuffer {
  std::byte bytes[32 * widest_tile];

  Rows of(const Tile& tile) { return {bytes, tile.size()}; }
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
        tiles_{task.heads * tiles_of_head(task, kernels_)},
        relations_{task.relation == nullptr ? 0 : edges.shape().relations},
        weight_size_{lane_size_of(task.type)} {
    const std::size_t work =
        (Count{edges.size()} + Count{order.blocks.back()}).times(tiles_).value();
    threads_ = static_cast<int>(std::clamp<std::size_t>(work / work_per_thread, 1, threads));
  }

  /// For a pass that gathers from `matrices` of `rows` rows each, and needs `more_rows` of scratch.
  void prepare(std::size_t matrices, std::size_t rows, Count more_rows) {
    // In place, rows that are a power of two apart would share a few sets of the cache.
    packing_pays_ = tiles_ > 1 && edges_.size() / edges_per_packed_row >= rows;
    const bool is_ragged = !Tile{task_, kernels_, tiles_ - 1}.is_direct();
    if (!packing_pays_ && task_.heads == 1 && Tile{task_, kernels_, 0}.is_direct()) {
      banded_tiles_ = tiles_ - (is_ragged ? 1 : 0);
      band_ = std::clamp<std::size_t>(relation_tiles_in_cache / (relations_ + 1), 1,
                                      std::min(widest_band, banded_tiles_));
    }
    const Count gathered = Count{rows}.times(matrices);
    const auto threads = static_cast<std::size_t>(threads_);
    // A weight's gradient is a sum over the tiles, whose order must not vary.
    const bool works_apart = (steps() % threads == 0 || steps() >= 4 * threads) &&
                             gathered <= rows_in_own_cache && task_.weight_gradient == nullptr;
    teams_ = works_apart ? threads_ : 1;
    team_size_ = works_apart ? 1 : threads_;
    const Count team_tiles = (Count{relations_} + more_rows).times(band_) +
                             (packing_pays_ || is_ragged ? gathered : Count{});
    team_bytes_ = memory::whole_cache_lines(team_tiles.times(kernels_.tile_bytes).value());
    scratch_ = Array<std::byte>{Count{team_bytes_}.times(teams_)};
  }

  /// Gives `work` each tile or band of them, and the scratch of the team that has it.
  template <class Work>
  void for_each_tile(const Work& work) const {
    const std::size_t bands = divide_up(banded_tiles_, band_);
    share_out(steps(), teams_, [&](std::size_t step, int team) {
      const std::size_t first = step < bands ? step * band_ : banded_tiles_ + step - bands;
      work(Tile{task_, kernels_, first, step < bands ? std::min(band_, banded_tiles_ - first) : 1},
           scratch_.data() + team * team_bytes_);
    });
  }

  static Rows take(const Tile& tile, std::byte*& scratch, std::size_t rows) {
    return {std::exchange(scratch, scratch + rows * tile.size()), tile.size()};
  }

  Rows pack(const Tile& tile, const std::byte* matrix, std::size_t rows,
            std::byte*& scratch) const {
    const Rows packed = take(tile, scratch, rows);
    share_range(rows, rows_per_task, team_size_, [&](std::size_t first, std::size_t count) {
      tile.pack(matrix, first, count, {packed[first], packed.stride});
    });
    return packed;
  }

  /// A matrix that edges read at random.
  Rows gather(const Tile& tile, const std::byte* matrix, std::size_t rows,
              std::byte*& scratch) const {
    if (matrix == nullptr || edges_.size() == 0) return {};
    if (tile.is_direct() && !packing_pays_) return tile.in_place(matrix, 0);
    return pack(tile, matrix, rows, scratch);
  }

  /// The rows of a run's nodes, in a matrix that it reads.
  static Rows own_rows(const Tile& tile, const std::byte* matrix, std::size_t first,
                       std::size_t count, RunBuffer& buffer) {
    if (tile.is_direct()) return tile.in_place(matrix, first);
    tile.pack(matrix, first, count, buffer.of(tile));
    return buffer.of(tile);
  }

  /// Whether a result is too large for the cache, and aligned for stores that pass it.
  [[nodiscard]] bool should_stream(const std::byte* matrix, std::size_t matrices) const {
    const std::size_t row_size = task_.width * size_of(Element{task_.type}).value();
    return (reinterpret_cast<std::uintptr_t>(matrix) | row_size / task_.heads |
            kernels_.tile_bytes) %
                   memory::cache_line ==
               0 &&
           order_.blocks.back() * row_size * matrices >= streaming_from;
  }

  /// Gives `work` each edge's place in the order, each of its weights' place for the kernels and
  /// for the caller, and an element's type.
  template <class Work>
  void for_each_weight(const Work& work) const {
    with_float(task_.type, [&]<class T>(T zero) {
      share_range(edges_.size(), weights_per_task, threads_,
                  [&](std::size_t first, std::size_t count) {
                    const WordReader positions = order_.positions.reader();
                    const std::size_t heads = task_.heads;
                    const std::size_t edges = edges_.size();
                    for (std::size_t edge = first; edge < first + count; ++edge) {
                      if (heads == 1) work(edge, edge, positions[edge], zero);
                      for (std::size_t head = 0; heads != 1 && head < heads; ++head)
                        work(edge, head * edges + edge, positions[edge] * heads + head, zero);
                    }
                  });
    });
  }

  /// Puts each head's weights in the order of the links. `starts`, if given, divides them by row
  /// degrees.
  void order_weights(const std::uint64_t* starts) {
    weight_mask_ = task_.weight == nullptr && starts == nullptr ? 0 : UINT64_MAX;
    weights_ = Array<std::byte>{
        Count{weight_mask_ == 0 ? 1 : edges_.size()}.times(task_.heads).times(weight_size_)};
    const auto order = [starts, this, from = task_.weight, to = weights_.data()]<class T>(
                           std::size_t edge, std::size_t place, std::size_t position, T /*zero*/) {
      using Real = RealOf<T>;
      const Real weight =
          from == nullptr ? 1 : static_cast<Real>(reinterpret_cast<const T*>(from)[position]);
      reinterpret_cast<Real*>(to)[place] = per_degree(weight, edge, starts);
    };
    weight_mask_ == 0 ? with_float(task_.type, [&](auto zero) { order(0, 0, 0, zero); })
                      : for_each_weight(order);
  }

  /// Where a head's weights start, in bytes.
  [[nodiscard]] std::size_t weights_of(const Tile& tile) const {
    return tile.head() * edges_.size() * weight_size_;
  }

  template <class Real>
  Real per_degree(Real value, std::size_t edge, const std::uint64_t* starts) const {
    if (starts == nullptr) return value;
    const std::uint64_t row = link_format(edges_.shape()).node(order_.links[edge]);
    return value / static_cast<Real>(starts[row + 1] - starts[row]);
  }

  [[nodiscard]] NodeRun begin_run(const Tile& tile, std::byte*& scratch, bool streams) const {
    return {.task = &task_,
            .format = link_format(edges_.shape()),
            .links = order_.links.reader(),
            .weights = weights_.data() + weights_of(tile),
            .weight_mask = weight_mask_,
            .relation = pack(tile, task_.relation, relations_, scratch),
            .size = tile.size(),
            .streams = streams};
  }

  /// Points `run` at each stretch of a block in turn, and calls `work` with its first node.
  template <class Work>
  void for_each_run(std::size_t block, const Tile& tile, NodeRun& run, const Work& work) const {
    const std::size_t end = order_.blocks[block + 1];
    for (std::size_t first = order_.blocks[block]; first < end; first += run.nodes) {
      run.nodes =
          tile.is_direct() ? end - first : std::min(sizeof(RunBuffer) / tile.size(), end - first);
      run.starts = &order_.starts[first];
      work(first);
    }
  }

  const EdgeList& edges_;
  const Order& order_;
  const Task& task_;
  const TileKernels kernels_;
  const std::size_t tiles_;
  const std::size_t relations_;
  int threads_;
  int team_size_ = 1;

 private:
  [[nodiscard]] std::size_t steps() const {
    return divide_up(banded_tiles_, band_) + tiles_ - banded_tiles_;
  }

  std::size_t weight_size_;
  std::uint64_t weight_mask_ = 0;
  Array<std::byte> weights_;
  Array<std::byte> scratch_;
  std::size_t team_bytes_ = 0;
  // Where few edges share a row, the cache cannot help. Then several tiles go at once, in place, as
  // memory is much faster in long stretches.
  std::size_t banded_tiles_ = 0;
  std::size_t band_ = 1;
  int teams_ = 1;
  bool packing_pays_ = false;
};

}  // namespace allfold::graph
