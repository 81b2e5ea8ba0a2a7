#pragma once

#include <cmath>

#include "core/floats.hpp"
#include "cuda/graph_index_bodies.hpp"
#include "cuda/graph_messages.hpp"
#include "cuda/warp.hpp"

/// Each element has one writer, and the order of every fold depends on the graph alone.
namespace allfold::cuda {

/// One unit of one chunk, group or key. `Messages` is a `Forward` or a `Backward`.
template <class Messages>
class GatherItem {
 public:
  using U = typename Messages::U;
  using Values = typename U::Values;
  using Phase = graph::GatherJob::Phase;

  __device__ __forceinline__ GatherItem(const graph::GatherJob& job, const U& unit,
                                        std::uint64_t in_tile, std::uint64_t key, bool has_edges)
      : job_{job}, messages_{job, unit, key}, in_tile_{in_tile} {
    const auto largest = has_edges ? static_cast<typename U::Real>(INFINITY)
                         : job.task.conventions.empty_is_zero ? 0
                                                              : U::largest();
#pragma unroll
    for (unsigned slot = 0; slot < Messages::totals; ++slot) {
      const Aggregate how = messages_.fold_of(slot);
      total_[slot] = by_lane<Values>([&](unsigned /*lane*/) -> typename U::Real {
        if (how == Aggregate::max) return 0 - largest;
        return how == Aggregate::min ? largest : 0;
      });
    }
  }

  /// The three phases share one copy of each loop, to keep the kernels small.
  __device__ __forceinline__ static void run(const graph::GatherJob& job, const U& unit,
                                             std::uint64_t in_tile, std::uint64_t item) {
    using graph::chunk_edges;
    using graph::group_chunks;
    const bool is_key = job.phase == Phase::keys;
    const std::uint64_t chunk = job.phase == Phase::groups ? item * group_chunks : item;
    const std::uint64_t key = is_key ? item : edge_at(job.order.edges, chunk * chunk_edges).key;
    const std::uint64_t start = job.order.starts[key];
    const std::uint64_t end = job.order.starts[key + 1];
    const bool is_cut = end - start > chunk_edges;
    if (!is_key && (!is_cut || start == chunk * chunk_edges)) return;

    Range edges{};
    Range chunks{};
    if (job.phase == Phase::chunks) {
      edges = {chunk * chunk_edges, lesser((chunk + 1) * chunk_edges, end)};
    } else if (job.phase == Phase::groups) {
      chunks = {chunk, chunk + group_chunks};
      if (chunks.end * chunk_edges > end) return;
    } else if (is_cut) {
      chunks = {start / chunk_edges + 1, (end + chunk_edges - 1) / chunk_edges};
      edges = {start, chunks.begin * chunk_edges};
    } else {
      edges = {start, end};
    }
    GatherItem self{job, unit, in_tile, key, start != end};
    self.add_edges(edges);
    self.add_partials(chunks, is_key ? end / chunk_edges : 0);
    if (is_key) return self.messages_.finish(self.total_, end - start);
#pragma unroll
    for (unsigned slot = 0; slot < Messages::totals; ++slot)
      self.partial(chunk, slot) = self.total_[slot];
  }

 private:
  struct Range {
    std::uint64_t begin;
    std::uint64_t end;
  };

  __device__ __forceinline__ static std::uint64_t lesser(std::uint64_t a, std::uint64_t b) {
    return a < b ? a : b;
  }

  [[nodiscard]] __device__ __forceinline__ Values& partial(std::uint64_t chunk,
                                                           unsigned slot) const {
    return reinterpret_cast<Values*>(
        job_.partials)[(chunk * Messages::totals + slot) * job_.units + in_tile_];
  }

  /// A last batch that is not full loads its last edge again, and ignores that.
  __device__ __forceinline__ void add_edges(Range edges) {
    const auto count = static_cast<unsigned>(edges.end - edges.begin);  // At most a chunk.
#pragma unroll 1
    for (unsigned done = 0; done < count; done += Messages::batch) {
      SortedEdge batch[Messages::batch];
      typename Messages::Loaded loaded[Messages::batch];
#pragma unroll
      for (unsigned at = 0; at < Messages::batch; ++at)
        batch[at] =
            edge_at(job_.order.edges, edges.begin + (done + at < count ? done + at : count - 1));
#pragma unroll
      for (unsigned at = 0; at < Messages::batch; ++at) loaded[at] = messages_.fetch(batch[at]);
#pragma unroll
      for (unsigned at = 0; at < Messages::batch; ++at) {
        if (at == 0 || done + at < count) messages_.add(loaded[at], total_);
      }
    }
  }

  /// Groups that end by chunk `grouped_end` have been folded into their first chunks.
  __device__ __forceinline__ void add_partials(Range chunks, std::uint64_t grouped_end) {
#pragma unroll 1
    for (std::uint64_t chunk = chunks.begin; chunk < chunks.end;) {
#pragma unroll
      for (unsigned slot = 0; slot < Messages::totals; ++slot) {
        const Values next = partial(chunk, slot);
        total_[slot] = fold_values(messages_.fold_of(slot), total_[slot], next);
      }
      const bool is_group =
          chunk % graph::group_chunks == 0 && chunk + graph::group_chunks <= grouped_end;
      chunk += is_group ? graph::group_chunks : 1;
    }
  }

  const graph::GatherJob& job_;
  Messages messages_;
  std::uint64_t in_tile_;
  Values total_[Messages::totals];
};

/// Blocks start slab by slab, so the columns that a slab reads stay in the cache.
template <class Messages>
struct GatherBody {
  __device__ __forceinline__ void operator()(const graph::GatherJob& job, Thread thread,
                                             std::uint64_t slab) const {
    const std::uint64_t in_tile =
        (slab << job.lane_bits) + (thread.index & ((1U << job.lane_bits) - 1));
    if (in_tile >= job.units) return;
    const std::uint64_t number = job.first_unit + in_tile;
    const typename Messages::U unit{job, number, job.task.heads == 1 ? 0 : number / job.head_units};
    const std::uint64_t items = job.items();
#pragma unroll 1
    for (std::uint64_t item = thread.index >> job.lane_bits; item < items;
         item += thread.count >> job.lane_bits)
      GatherItem<Messages>::run(job, unit, in_tile, item);
  }
};

/// The most common call, the sum of DistMult messages, with its switches made constants. That
/// about halves the instructions of its loop.
template <class Body>
struct PlainBody {
  /// A row's size in bytes then fits in 32 bits, and an address takes one multiplication.
  static constexpr std::uint64_t max_width = (1U << 28) - 1;

  static bool takes(const graph::GatherJob& job) {
    return job.task.aggregate == Aggregate::add && job.task.mul == Mul::mul &&
           job.access == graph::Access::whole && !job.order.edges.is_wide && job.task.heads == 1 &&
           job.task.width <= max_width;
  }

  __device__ __forceinline__ void operator()(const graph::GatherJob& job, Thread thread,
                                             std::uint64_t slab) const {
    graph::GatherJob known = job;
    known.task.aggregate = Aggregate::add;
    known.task.mul = Mul::mul;
    known.task.heads = 1;
    known.access = graph::Access::whole;
    known.order.edges.is_wide = false;
    known.task.width &= max_width;
    Body{}(known, thread, slab);
  }
};

/// Up to a warp takes each weight. All its threads stay in the loop, as they shuffle together.
template <class T, bool is_pna>
struct WeightGradientBody {
  __device__ __forceinline__ void operator()(const graph::GatherJob& job, Thread thread,
                                             std::uint64_t /*slab*/) const {
    const unsigned lanes = 1U << job.lane_bits;
    const unsigned lane = this_lane() & (lanes - 1);
#pragma unroll 1
    for (std::uint64_t first = (thread.index - this_lane()) >> job.lane_bits; first < job.items();
         first += thread.count >> job.lane_bits) {
      const std::uint64_t own = first + (this_lane() >> job.lane_bits);
      const std::uint64_t item = own < job.items() ? own : first;
      const std::uint64_t place = job.task.heads == 1 ? item : item / job.task.heads;
      const std::uint64_t head = item - place * job.task.heads;
      const SortedEdge edge = edge_at(job.order.edges, place);
      typename Unit<T>::Real gradient = 0;
#pragma unroll 1
      for (std::uint64_t unit = lane; unit < job.head_units; unit += lanes)
        gradient +=
            weight_gradient_part<T, is_pna>(job, {job, head * job.head_units + unit, head}, edge);
#pragma unroll 1
      for (unsigned distance = lanes / 2; distance != 0; distance /= 2)
        gradient += __shfl_xor_sync(all_lanes, gradient, distance);
      if (lane == 0 && own == item)
        Unit<T>::write_one(gradient, job.task.weight_gradient,
                           edge.position * job.task.heads + head);
    }
  }
};

/// Calls `visit` with the job's body. Each takes long to compile, so there are few.
template <class Visit>
auto with_gather_body(const graph::GatherJob& job, const Visit& visit) {
  return with_float(job.task.type, [&]<class T>(T /*zero*/) {
    const auto choose = [&]<bool is_pna>(std::bool_constant<is_pna> /*tag*/) {
      if (job.phase == graph::GatherJob::Phase::weights)
        return visit(WeightGradientBody<T, is_pna>{});
      const auto gather = [&]<class Body>(Body body) {
        if constexpr (!is_pna && sizeof(T) <= sizeof(float)) {
          if (PlainBody<Body>::takes(job)) return visit(PlainBody<Body>{});
        }
        return visit(body);
      };
      return job.order.by == graph::SortKey::row ? gather(GatherBody<Forward<T, is_pna>>{})
                                                 : gather(GatherBody<Backward<T, is_pna>>{});
    };
    return job.task.aggregate == Aggregate::pna ? choose(std::true_type{})
                                                : choose(std::false_type{});
  });
}

}  // namespace allfold::cuda
