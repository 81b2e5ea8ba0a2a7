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

/// The pairs that go through a node's edges at once, if each keeps `live` pairs in registers. A
/// strip is known by the offset of its first vector, in a tile's first half.
template <class P, std::size_t live>
struct Strip {
  static constexpr std::size_t pairs =
      std::min(P::half_tile / P::vector_bytes, P::vector_bytes == 64 ? 2 : 4 / live);

  /// Stores that pass the cache are very slow unless they complete a line at once.
  static constexpr bool fills_lines = pairs * P::vector_bytes >= 64;

  static constexpr std::size_t next(std::size_t strip) {
    const std::size_t end = strip + pairs * P::vector_bytes;
    return end + (end & P::half_tile);
  }
  static constexpr bool starts_a_tile(std::size_t strip) {
    return pairs * P::vector_bytes == P::half_tile || strip % P::tile_bytes == 0;
  }
};

template <class P, Aggregate aggregate>
struct Aggregates {
  static constexpr bool is_pna = aggregate == Aggregate::pna;

  P sum, squares, max, min;

  HWY_INLINE void add(const Task& task, Form form, P weight, P r, P x) {
    const P plain = product(form, r, x);
    const P message = weight * plain;
    if constexpr (is_pna || aggregate == Aggregate::add) sum = sum + message;
    if constexpr (is_pna || aggregate == Aggregate::max) max = better<true>(max, message);
    if constexpr (is_pna || aggregate == Aggregate::min) min = better<false>(min, message);
    if constexpr (aggregate == Aggregate::shares)
      sum = sum + where_equal(rounded(message, task.type), max, P::all(1));
    if constexpr (is_pna) {
      squares = squares + (task.conventions.squares_messages ? message * message
                           : form == Form::add               ? weight * (r * r + x * x)
                                                             : message * plain);
    }
  }

  HWY_INLINE void store(const ForwardRun& run, std::size_t node, std::size_t offset) const {
    P first = aggregate == Aggregate::max ? max : aggregate == Aggregate::min ? min : sum;
    if constexpr (aggregate == Aggregate::shares)
      first = P::load(run.gradient[node] + offset) / better<true>(sum, P::all(1));
    first.store(run.out[sum_slot][node] + offset, run.streams);
    if constexpr (is_pna) {
      squares.store(run.out[squares_slot][node] + offset, run.streams);
      max.store(run.out[max_slot][node] + offset, run.streams);
      min.store(run.out[min_slot][node] + offset, run.streams);
    }
  }
};

template <class P, Form compiled, Aggregate aggregate>
void forward(const ForwardRun& arguments) {
  using Real = typename P::Real;
  using S = Strip<P, aggregate == Aggregate::pna ? 4 : aggregate == Aggregate::shares ? 2 : 1>;
  ForwardRun run = arguments;  // Stores of bytes might otherwise change these two.
  run.streams = run.streams && S::fills_lines;
  const Task task = *run.task;
  const Form form = form_of<compiled>(task);
  const auto* weights = reinterpret_cast<const Real*>(run.weights);
  const Real firsts[] = {first_minimum<Real>(task, false), first_minimum<Real>(task, true)};
  for (std::size_t node = 0; node < run.nodes; ++node) {
    const std::uint64_t begin = run.starts[node];
    const std::uint64_t end = run.starts[node + 1];
    const Real largest = firsts[begin != end];
    for (std::size_t strip = 0; strip < run.size; strip = S::next(strip)) {
      Aggregates<P, aggregate> sums[S::pairs];
#pragma GCC unroll 4
      for (std::size_t i = 0; i < S::pairs; ++i) {
        sums[i] = {P::all(0), P::all(0), P::all(0 - largest), P::all(largest)};
        if (aggregate == Aggregate::shares)
          sums[i].max = P::load(run.extreme[node] + strip + i * P::vector_bytes);
      }
      for (std::uint64_t edge = begin; edge < end; ++edge) {
        if (P::tile_bytes >= 32 && S::starts_a_tile(strip)) {
          prefetch_tile<P::tile_bytes>(
              run.input[run.format.node(run.links[edge + Order::lookahead])] + strip);
        }
        const std::uint64_t link = run.links[edge];
        const std::byte* x = run.input[run.format.node(link)] + strip;
        const std::byte* r =
            form == Form::copy ? x : run.relation[run.format.relation(link)] + strip;
        const P weight = P::all(weights[edge & run.weight_mask]);
#pragma GCC unroll 4
        for (std::size_t i = 0; i < S::pairs; ++i) {
          sums[i].add(task, form, weight, relation_at<P>(form, r + i * P::vector_bytes),
                      P::load(x + i * P::vector_bytes));
        }
      }
#pragma GCC unroll 4
      for (std::size_t i = 0; i < S::pairs; ++i) {
        if (aggregate == Aggregate::add && task.aggregate == Aggregate::mean && begin != end) {
          sums[i].sum = sums[i].sum / P::all(static_cast<Real>(end - begin));
        }
        sums[i].store(run, node, strip + i * P::vector_bytes);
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
template <Aggregate aggregate, class P>
HWY_INLINE EdgeGradients<P> send_back(const BackwardRun& run, const Task& task, Form form,
                                      std::uint64_t row, std::size_t offset, P weight, P r, P x) {
  const P plain = product(form, r, x);
  P gradient = P::load(run.out_gradient[sum_slot][row] + offset);
  if constexpr (aggregate == Aggregate::max) {
    const P out = P::load(run.out[sum_slot][row] + offset);
    gradient = where_equal(rounded(weight * plain, task.type), out, gradient);
  }
  if constexpr (aggregate == Aggregate::pna) {
    const P message = rounded(weight * plain, task.type);
#pragma GCC unroll 2
    for (const Slot slot : {max_slot, min_slot}) {
      gradient = gradient + where_equal(message, P::load(run.out[slot][row] + offset),
                                        P::load(run.out_gradient[slot][row] + offset));
    }
    const P of_square = P::load(run.out_gradient[squares_slot][row] + offset);
    const P twice = of_square + of_square;
    if (task.conventions.squares_messages) {
      gradient = gradient + unless_zero(of_square, twice * weight * plain);
    } else if (form == Form::add) {
      return {weight * (gradient + unless_zero(of_square, twice * x)),
              weight * (gradient + unless_zero(of_square, twice * r)),
              gradient * plain + unless_zero(of_square, of_square * (r * r + x * x))};
    } else {
      const P scaled = weight * (gradient + unless_zero(of_square, twice * plain));
      return {factor_gradient(form, scaled, r), factor_gradient(form, scaled, x),
              (gradient + unless_zero(of_square, of_square * plain)) * plain};
    }
  }
  const P scaled = weight * gradient;
  return {factor_gradient(form, scaled, r), factor_gradient(form, scaled, x), gradient * plain};
}

template <Aggregate aggregate, std::size_t tile>
HWY_INLINE void prefetch_gradients(const BackwardRun& run, std::uint64_t row, std::size_t offset) {
  prefetch_tile<tile>(run.out_gradient[sum_slot][row] + offset);
  if constexpr (aggregate == Aggregate::max) prefetch_tile<tile>(run.out[sum_slot][row] + offset);
  if constexpr (aggregate == Aggregate::pna) {
    prefetch_tile<tile>(run.out_gradient[squares_slot][row] + offset);
    for (const Slot slot : {max_slot, min_slot}) {
      prefetch_tile<tile>(run.out_gradient[slot][row] + offset);
      prefetch_tile<tile>(run.out[slot][row] + offset);
    }
  }
}

template <class P, Form compiled, Aggregate aggregate>
void backward(const BackwardRun& arguments) {
  using Real = typename P::Real;
  using S = Strip<P, aggregate != Aggregate::add ? 4 : compiled == Form::copy ? 1 : 2>;
  BackwardRun run = arguments;
  run.streams = run.streams && S::fills_lines;
  const Task task = *run.task;
  const Form form = form_of<compiled>(task);
  const auto* weights = reinterpret_cast<const Real*>(run.weights);
  auto* of_weights = reinterpret_cast<Real*>(run.weight_gradient);
  const bool has_input = run.input.base != nullptr;
  for (std::size_t node = 0; node < run.nodes; ++node) {
    const std::uint64_t end = run.starts[node + 1];
    for (std::size_t strip = 0; strip < run.size; strip = S::next(strip)) {
      if (has_input && S::starts_a_tile(strip))
        prefetch_tile<P::tile_bytes>(run.input[std::min(node + 4, run.nodes - 1)] + strip);
      P x[S::pairs];
      P of_x[S::pairs];
#pragma GCC unroll 4
      for (std::size_t i = 0; i < S::pairs; ++i) {
        x[i] = has_input ? P::load(run.input[node] + strip + i * P::vector_bytes) : P::all(0);
        of_x[i] = P::all(0);
      }
      for (std::uint64_t edge = run.starts[node]; edge < end; ++edge) {
        if (P::tile_bytes >= 32 && S::starts_a_tile(strip)) {
          prefetch_gradients<aggregate, P::tile_bytes>(
              run, run.format.node(run.links[edge + Order::lookahead]), strip);
        }
        const std::uint64_t row = run.format.node(run.links[edge]);
        const std::size_t relation = run.format.relation(run.links[edge]) * run.size;
        const P weight = P::all(weights[edge & run.weight_mask]);
        P of_weight = P::all(0);
#pragma GCC unroll 4
        for (std::size_t i = 0; i < S::pairs; ++i) {
          const std::size_t offset = strip + i * P::vector_bytes;
          const P r = relation_at<P>(
              form, form == Form::copy ? nullptr : run.relation.base + relation + offset);
          const auto sent = send_back<aggregate>(run, task, form, row, offset, weight, r, x[i]);
          of_x[i] = of_x[i] + sent.of_input;
          if (of_weights != nullptr) of_weight = of_weight + sent.of_weight;
          if (form == Form::copy || run.relation_gradient.base == nullptr) continue;
          std::byte* of_r = run.relation_gradient.base + relation + offset;
          (P::load(of_r) + sent.of_relation).store(of_r);
        }
        if (of_weights == nullptr) continue;
        of_weights[edge] +=
            GetLane(SumOfLanes(typename P::Tag{}, Add(of_weight.low, of_weight.high)));
      }
      if (run.input_gradient.base == nullptr) continue;
#pragma GCC unroll 4
      for (std::size_t i = 0; i < S::pairs; ++i) {
        of_x[i].store(run.input_gradient[node] + strip + i * P::vector_bytes, run.streams);
      }
    }
  }
  if (run.streams) hwy::FlushStream();
}

template <class From, class To>
void convert(Rows from, Rows to, std::size_t rows, std::size_t count) {
  using Real = std::conditional_t<sizeof(From) == 8, double, float>;
  const hn::CappedTag<Real, 32 / sizeof(Real)> reals;
  const hn::Rebind<std::uint16_t, decltype(reals)> halves;
  const hn::RebindToUnsigned<decltype(reals)> words;
  constexpr std::size_t lanes = MaxLanes(decltype(reals){});
  // Column by column, as a loop over so few elements costs more than they do.
  for (std::size_t i = 0; count < lanes && i < count; ++i) {
    for (std::size_t row = 0; row < rows; ++row)
      reinterpret_cast<To*>(to[row])[i] =
          round_to<To>(static_cast<Real>(reinterpret_cast<const From*>(from[row])[i]));
  }
  if (count < lanes) return;
  for (std::size_t row = 0; row < rows; ++row) {
    for (std::size_t line = 0; from.stride > widest_tile && line < count * sizeof(From); line += 64)
      __builtin_prefetch(from[std::min(row + 16, rows - 1)] + line);
    const auto* source = reinterpret_cast<const From*>(from[row]);
    auto* target = reinterpret_cast<To*>(to[row]);
    for (std::size_t done = 0; done < count; done += lanes) {
      const std::size_t i = std::min(done, count - lanes);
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
  }
}

template <class P>
void add_tiles(const std::byte* from, std::byte* to, std::size_t size) {
  const typename P::Tag d;
  for (std::size_t at = 0; at < size; at += P::vector_bytes) {
    vectors::store_vector(Add(vectors::load_vector(d, to + at), vectors::load_vector(d, from + at)),
                          to + at);
  }
}

template <class P, Form form, Aggregate there, Aggregate back = there>
constexpr TileKernels passes{.tile_bytes = P::tile_bytes,
                             .forward = forward<P, form, there>,
                             .backward = backward<P, form, back>,
                             .add = add_tiles<P>};

template <class P>
TileKernels float_sums_for(const Task& task) {
  constexpr std::array by_form{
      passes<P, Form::mul, Aggregate::add>, passes<P, Form::add, Aggregate::add>,
      passes<P, Form::rotate, Aggregate::add>, passes<P, Form::copy, Aggregate::add>};
  return by_form.at(static_cast<std::size_t>(form_of<Form::any>(task)));
}

template <class P>
TileKernels passes_for(const Task& task) {
  using enum Aggregate;
  switch (task.aggregate) {
    case Aggregate::min: return passes<P, Form::any, min, max>;
    case Aggregate::max: return passes<P, Form::any, max>;
    case Aggregate::pna: return passes<P, Form::any, pna>;
    case Aggregate::shares: return passes<P, Form::any, shares, max>;
    default:
      if constexpr (std::same_as<typename P::Real, float>)
        return float_sums_for<P>(task);
      else
        return passes<P, Form::any, add>;
  }
}

/// Sums of floats have a tile for every power of two, and the rest have two, as each takes long to
/// compile.
template <class Real>
TileKernels narrowest_passes(const Task& task) {
  const std::size_t size = task.width / task.heads * sizeof(Real);
  if constexpr (std::same_as<Real, float>) {
    const bool is_sum = task.aggregate == Aggregate::add || task.aggregate == Aggregate::mean;
    if (is_sum && size == 4) return float_sums_for<Pair<float, 4>>(task);
    if (is_sum && size == 8) return float_sums_for<Pair<float, 8>>(task);
    if (is_sum && size <= 16) return float_sums_for<Pair<float, 16>>(task);
    if (is_sum && size <= 32) return float_sums_for<Pair<float, 32>>(task);
    if (is_sum && size > 64 && size <= 128) return float_sums_for<Pair<float, 128>>(task);
  }
  return size <= 128 ? passes_for<Pair<Real, 64>>(task) : passes_for<Pair<Real, widest_tile>>(task);
}

TileKernels kernels_for(const Task& task) {
  return with_float(task.type, [&]<class T>(T /*zero*/) {
    TileKernels kernels = narrowest_passes<RealOf<T>>(task);
    kernels.widen = convert<T, RealOf<T>>;
    kernels.narrow = convert<RealOf<T>, T>;
    return kernels;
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
