// Forward and backward over one tile. A node's sums stay in registers while its edges pass.

#include <algorithm>
#include <cstring>

#include "core/floats.hpp"
#include "graph/host/edge_list.hpp"
#include "graph/host/real.hpp"
#include "graph/host/tile_kernels.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "graph/host/simd_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "graph/host/vector_messages-inl.hpp"

#if ALLFOLD_IS_SIMD_TARGET
HWY_BEFORE_NAMESPACE();
namespace allfold::graph::HWY_NAMESPACE {
namespace {

/// How many pairs to take through a node's edges at once, if each keeps `live` pairs in registers.
constexpr std::size_t pairs_for(std::size_t live) {
  return std::min(half_tile / vector_bytes, vector_bytes == 64 ? 2 : 4 / live);
}

/// A strip is that many pairs. It is known by the offset of its first vector, in a tile's first
/// half.
template <std::size_t pairs>
constexpr std::size_t next_strip(std::size_t strip) {
  const std::size_t end = strip + pairs * vector_bytes;
  return end + (end & half_tile);
}

template <std::size_t pairs>
constexpr bool starts_a_tile(std::size_t strip) {
  return pairs * vector_bytes == half_tile || strip % tile_bytes == 0;
}

template <class Real, Mul mul, Aggregate aggregate>
struct Aggregates {
  using P = Pair<Real>;
  static constexpr bool is_pna = aggregate == Aggregate::pna;

  P sum, squares, max, min;

  HWY_INLINE void add(P weight, P r, P x) {
    const P plain = product<mul>(r, x);
    const P message = weight * plain;
    if constexpr (is_pna || aggregate == Aggregate::add) sum = sum + message;
    if constexpr (is_pna || aggregate == Aggregate::max) max = better<true>(max, message);
    if constexpr (is_pna || aggregate == Aggregate::min) min = better<false>(min, message);
    if constexpr (is_pna) {
      squares = squares + (mul == Mul::add ? weight * (r * r + x * x) : message * plain);
    }
  }

  HWY_INLINE void store(const ForwardRun& run, std::size_t node, std::size_t offset) const {
    const P first = aggregate == Aggregate::max ? max : aggregate == Aggregate::min ? min : sum;
    first.store(run.out[sum_slot][node] + offset, run.streams);
    if constexpr (is_pna) {
      squares.store(run.out[squares_slot][node] + offset, run.streams);
      max.store(run.out[max_slot][node] + offset, run.streams);
      min.store(run.out[min_slot][node] + offset, run.streams);
    }
  }
};

template <class Real, Mul mul, Aggregate aggregate>
void forward(const ForwardRun& arguments) {
  using P = Pair<Real>;
  constexpr std::size_t pairs = pairs_for(aggregate == Aggregate::pna ? 4 : 1);
  const ForwardRun run = arguments;  // Stores of bytes might otherwise change it.
  const auto* weights = reinterpret_cast<const Real*>(run.weights);
  const Real firsts[] = {first_minimum<Real>(run.type, false), first_minimum<Real>(run.type, true)};
  for (std::size_t node = 0; node < run.nodes; ++node) {
    const std::uint64_t begin = run.starts[node];
    const std::uint64_t end = run.starts[node + 1];
    const Real largest = firsts[begin != end];
    for (std::size_t strip = 0; strip < run.relation.stride; strip = next_strip<pairs>(strip)) {
      Aggregates<Real, mul, aggregate> sums[pairs];
#pragma GCC unroll 4
      for (auto& each : sums) each = {P::all(0), P::all(0), P::all(-largest), P::all(largest)};
      for (std::uint64_t edge = begin; edge < end; ++edge) {
        if (starts_a_tile<pairs>(strip)) {
          prefetch_tile(run.input[run.format.node(run.links[edge + Order::lookahead])] + strip);
        }
        const std::byte* x = run.input[run.format.node(run.links[edge])] + strip;
        const std::byte* r = run.relation[run.format.relation(run.links[edge])] + strip;
        const P weight = P::all(weights[edge]);
#pragma GCC unroll 4
        for (std::size_t i = 0; i < pairs; ++i) {
          sums[i].add(weight, P::load(r + i * vector_bytes), P::load(x + i * vector_bytes));
        }
      }
#pragma GCC unroll 4
      for (std::size_t i = 0; i < pairs; ++i) {
        if (aggregate == Aggregate::add && run.is_mean && begin != end) {
          sums[i].sum = sums[i].sum / P::all(static_cast<Real>(end - begin));
        }
        sums[i].store(run, node, strip + i * vector_bytes);
      }
    }
  }
  if (run.streams) hwy::FlushStream();
}

template <class P>
struct EdgeGradients {
  P of_input, of_relation, of_weight;
};

/// Minimum and maximum are one case here: both give the gradient to the messages that equal them.
template <Mul mul, Aggregate aggregate, class P>
HWY_INLINE EdgeGradients<P> send_back(const BackwardRun& run, std::uint64_t row, std::size_t offset,
                                      P weight, P r, P x) {
  const P plain = product<mul>(r, x);
  P gradient = P::load(run.out_gradient[sum_slot][row] + offset);
  if constexpr (aggregate == Aggregate::max) {
    const P out = P::load(run.out[sum_slot][row] + offset);
    gradient = where_equal(rounded(weight * plain, run.type), out, gradient);
  }
  if constexpr (aggregate == Aggregate::pna) {
    const P message = rounded(weight * plain, run.type);
#pragma GCC unroll 2
    for (const Slot slot : {max_slot, min_slot}) {
      gradient = gradient + where_equal(message, P::load(run.out[slot][row] + offset),
                                        P::load(run.out_gradient[slot][row] + offset));
    }
    const P of_square = P::load(run.out_gradient[squares_slot][row] + offset);
    const P twice = of_square + of_square;
    if constexpr (mul == Mul::add) {
      return {weight * (gradient + unless_zero(of_square, twice * x)),
              weight * (gradient + unless_zero(of_square, twice * r)),
              gradient * plain + unless_zero(of_square, of_square * (r * r + x * x))};
    }
    const P scaled = weight * (gradient + unless_zero(of_square, twice * plain));
    return {factor_gradient<mul>(scaled, r), factor_gradient<mul>(scaled, x),
            (gradient + unless_zero(of_square, of_square * plain)) * plain};
  }
  const P scaled = weight * gradient;
  return {factor_gradient<mul>(scaled, r), factor_gradient<mul>(scaled, x), gradient * plain};
}

template <Aggregate aggregate>
HWY_INLINE void prefetch_gradients(const BackwardRun& run, std::uint64_t row, std::size_t offset) {
  prefetch_tile(run.out_gradient[sum_slot][row] + offset);
  if constexpr (aggregate == Aggregate::max) prefetch_tile(run.out[sum_slot][row] + offset);
  if constexpr (aggregate == Aggregate::pna) {
    prefetch_tile(run.out_gradient[squares_slot][row] + offset);
    for (const Slot slot : {max_slot, min_slot}) {
      prefetch_tile(run.out_gradient[slot][row] + offset);
      prefetch_tile(run.out[slot][row] + offset);
    }
  }
}

template <class Real, Mul mul, Aggregate aggregate>
void backward(const BackwardRun& arguments) {
  using P = Pair<Real>;
  constexpr std::size_t pairs = pairs_for(aggregate == Aggregate::add ? 2 : 4);
  const BackwardRun run = arguments;
  const auto* weights = reinterpret_cast<const Real*>(run.weights);
  auto* of_weights = reinterpret_cast<Real*>(run.weight_gradient);
  for (std::size_t node = 0; node < run.nodes; ++node) {
    const std::uint64_t end = run.starts[node + 1];
    for (std::size_t strip = 0; strip < run.relation.stride; strip = next_strip<pairs>(strip)) {
      if (starts_a_tile<pairs>(strip))
        prefetch_tile(run.input[std::min(node + 4, run.nodes - 1)] + strip);
      P x[pairs];
      P of_x[pairs];
#pragma GCC unroll 4
      for (std::size_t i = 0; i < pairs; ++i) {
        x[i] = P::load(run.input[node] + strip + i * vector_bytes);
        of_x[i] = P::all(0);
      }
      for (std::uint64_t edge = run.starts[node]; edge < end; ++edge) {
        if (starts_a_tile<pairs>(strip)) {
          prefetch_gradients<aggregate>(run, run.format.node(run.links[edge + Order::lookahead]),
                                        strip);
        }
        const std::uint64_t row = run.format.node(run.links[edge]);
        const std::size_t relation = run.format.relation(run.links[edge]) * run.relation.stride;
        const P weight = P::all(weights[edge]);
        P of_weight = P::all(0);
#pragma GCC unroll 4
        for (std::size_t i = 0; i < pairs; ++i) {
          const std::size_t offset = strip + i * vector_bytes;
          const auto sent = send_back<mul, aggregate>(
              run, row, offset, weight, P::load(run.relation.base + relation + offset), x[i]);
          of_x[i] = of_x[i] + sent.of_input;
          if (of_weights != nullptr) of_weight = of_weight + sent.of_weight;
          if (run.relation_gradient.base == nullptr) continue;
          std::byte* of_r = run.relation_gradient.base + relation + offset;
          (P::load(of_r) + sent.of_relation).store(of_r);
        }
        if (of_weights == nullptr) continue;
        of_weights[edge] +=
            GetLane(SumOfLanes(typename P::Tag{}, Add(of_weight.low, of_weight.high)));
      }
      if (run.input_gradient.base == nullptr) continue;
#pragma GCC unroll 4
      for (std::size_t i = 0; i < pairs; ++i) {
        of_x[i].store(run.input_gradient[node] + strip + i * vector_bytes, run.streams);
      }
    }
  }
  if (run.streams) hwy::FlushStream();
}

template <class From, class To>
void convert(Rows from, Rows to, std::size_t rows, std::size_t count) {
  using Real = std::conditional_t<sizeof(From) == 8, double, float>;
  const hn::ScalableTag<Real> reals;
  const hn::Rebind<std::uint16_t, decltype(reals)> halves;
  const hn::RebindToUnsigned<decltype(reals)> words;
  constexpr std::size_t lanes = vector_bytes / sizeof(Real);
  for (std::size_t row = 0; row < rows; ++row) {
    prefetch_tile(from[std::min(row + 16, rows - 1)]);
    const auto* source = reinterpret_cast<const From*>(from[row]);
    auto* target = reinterpret_cast<To*>(to[row]);
    std::size_t i = 0;
    for (; i + lanes <= count; i += lanes) {
      if constexpr (sizeof(From) < sizeof(To)) {
        const auto bits = PromoteTo(words, LoadU(halves, &source[i].bits));
        StoreU(vectors::widen_upper<From>(hn::ShiftLeft<16>(bits)), reals, target + i);
      } else if constexpr (sizeof(From) > sizeof(To)) {
        const auto bits = vectors::round_to_lower<To>(LoadU(reals, source + i));
        StoreU(TruncateTo(halves, bits), halves, &target[i].bits);
      } else {
        StoreU(LoadU(reals, source + i), reals, target + i);
      }
    }
    for (; i < count; ++i) target[i] = round_to<To>(static_cast<Real>(source[i]));
  }
}

template <class Real>
void add_tiles(const std::byte* from, std::byte* to, std::size_t size) {
  const hn::ScalableTag<Real> d;
  for (std::size_t at = 0; at < size; at += vector_bytes) {
    vectors::store_vector(Add(vectors::load_vector(d, to + at), vectors::load_vector(d, from + at)),
                          to + at);
  }
}

template <class Real, Mul mul>
TileKernels passes_for(Aggregate aggregate) {
  using enum Aggregate;
  switch (aggregate) {
    case Aggregate::min: return {forward<Real, mul, min>, backward<Real, mul, max>};
    case Aggregate::max: return {forward<Real, mul, max>, backward<Real, mul, max>};
    case Aggregate::pna: return {forward<Real, mul, pna>, backward<Real, mul, pna>};
    default: return {forward<Real, mul, add>, backward<Real, mul, add>};
  }
}

TileKernels kernels_for(const Task& task) {
  return with_float(task.type, [&]<class T>(T /*zero*/) {
    using Real = RealOf<T>;
    const TileKernels passes = task.mul == Mul::mul ? passes_for<Real, Mul::mul>(task.aggregate)
                               : task.mul == Mul::add
                                   ? passes_for<Real, Mul::add>(task.aggregate)
                                   : passes_for<Real, Mul::rotate>(task.aggregate);
    return TileKernels{passes.forward, passes.backward, convert<T, Real>, convert<Real, T>,
                       add_tiles<Real>};
  });
}

}  // namespace
}  // namespace allfold::graph::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
allfold::graph::TileKernels allfold::graph::tile_kernels(const Task& task,
                                                         kernels::SimdTarget target) {
  return ALLFOLD_FOR_TARGET_AS(TileKernels(const Task&), target, kernels_for)(task);
}
#endif
