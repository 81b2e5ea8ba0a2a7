#pragma once

#include "cuda/graph_unit.hpp"

/// The arithmetic of one edge on one unit. Every switch in it is the same for a whole launch.
namespace allfold::cuda {

using graph::Aggregate;
using graph::Mul;

/// The unit whose lanes are `compute(lane)`.
template <class Values, class Compute>
__device__ __forceinline__ Values by_lane(Compute compute) {
  Values result;
#pragma unroll
  for (unsigned lane = 0; lane < sizeof result / sizeof result.values[0]; ++lane)
    result.values[lane] = compute(lane);
  return result;
}

/// Gives the same bits if `a` and `b` change places.
template <class Real, std::size_t lanes>
__device__ __forceinline__ Wide<Real, lanes> product(Mul mul, const Wide<Real, lanes>& a,
                                                     const Wide<Real, lanes>& b) {
  using Values = Wide<Real, lanes>;
  if (mul == Mul::mul)
    return by_lane<Values>([&](unsigned i) { return a.values[i] * b.values[i]; });
  if (mul == Mul::add)
    return by_lane<Values>([&](unsigned i) { return a.values[i] + b.values[i]; });
  return by_lane<Values>([&](unsigned i) {
    const std::size_t real = i % (lanes / 2);
    const std::size_t imaginary = real + lanes / 2;
    return i == real ? a.values[real] * b.values[real] - a.values[imaginary] * b.values[imaginary]
                     : a.values[real] * b.values[imaginary] + a.values[imaginary] * b.values[real];
  });
}

template <class Real, std::size_t lanes>
__device__ __forceinline__ Wide<Real, lanes> fold_values(Aggregate how,
                                                         const Wide<Real, lanes>& total,
                                                         const Wide<Real, lanes>& next) {
  using Values = Wide<Real, lanes>;
  if (how != Aggregate::min && how != Aggregate::max)
    return by_lane<Values>([&](unsigned i) { return total.values[i] + next.values[i]; });
  return by_lane<Values>([&](unsigned i) {
    const Real kept = total.values[i];
    const Real rival = next.values[i];
    const bool wins = how == Aggregate::max ? kept > rival : kept < rival;
    return wins || __builtin_isnan(kept) ? kept : rival;
  });
}

/// An aggregate that nothing uses has the gradient 0, which an infinite `term` must not make NaN.
template <class Real>
__device__ __forceinline__ Real times_gradient(Real gradient, Real term) {
  return gradient == 0 ? Real{} : gradient * term;
}

/// What a row's edges send to it.
template <class T, bool is_pna>
struct Forward {
  using U = Unit<T>;
  using Values = typename U::Values;
  static constexpr unsigned totals = is_pna ? graph::slots : 1;
  /// How many edges have their loads in flight at once.
  static constexpr unsigned batch = is_pna ? 2 : 4;

  struct Loaded {
    typename U::Packed input;
    typename U::Packed relation;
    typename U::Real weight;
  };

  const graph::GatherJob& job;
  const U& unit;
  std::uint64_t key;
  bool counts_ties = !is_pna && job.task.aggregate == Aggregate::shares;
  typename U::Packed extreme =
      counts_ties ? unit.fetch(job.task.out[graph::max_slot], key) : typename U::Packed{};

  [[nodiscard]] __device__ __forceinline__ Aggregate fold_of(unsigned slot) const {
    if (!is_pna) return job.task.aggregate;
    if (slot == graph::max_slot) return Aggregate::max;
    return slot == graph::min_slot ? Aggregate::min : Aggregate::add;
  }

  [[nodiscard]] __device__ __forceinline__ Loaded fetch(const graph::SortedEdge& edge) const {
    return {unit.fetch(job.task.input, edge.first), unit.relation(job.task, edge.second),
            unit.weight(job.task, edge.position)};
  }

  __device__ __forceinline__ void add(const Loaded& edge, Values* total) const {
    const Values x = U::unpack(edge.input);
    const Values r = U::unpack(edge.relation);
    const Values p = product(job.task.mul, x, r);
    auto message = by_lane<Values>([&](unsigned i) { return edge.weight * p.values[i]; });
    if (counts_ties) {
      const Values best = U::unpack(extreme);
      message = by_lane<Values>([&](unsigned i) -> typename U::Real {
        return U::rounded(message.values[i]) == best.values[i] ? 1 : 0;
      });
    }
    const auto square = by_lane<Values>([&](unsigned i) {
      if (job.task.conventions.squares_messages) return message.values[i] * message.values[i];
      return job.task.mul == Mul::add
                 ? edge.weight * (r.values[i] * r.values[i] + x.values[i] * x.values[i])
                 : message.values[i] * p.values[i];
    });
#pragma unroll
    for (unsigned slot = 0; slot < totals; ++slot) {
      if (slot == graph::squares_slot) {
        total[slot] = fold_values(Aggregate::add, total[slot], square);
      } else {
        total[slot] = fold_values(fold_of(slot), total[slot], message);
      }
    }
  }

  __device__ __forceinline__ void finish(Values* total, std::uint64_t degree) const {
    if (counts_ties) {
      const Values gradient = U::unpack(unit.fetch(job.task.out_gradient[graph::max_slot], key));
      total[0] = by_lane<Values>([&](unsigned i) {
        return gradient.values[i] / (total[0].values[i] > 1 ? total[0].values[i] : 1);
      });
    }
    if (!is_pna && job.task.aggregate == Aggregate::mean && degree != 0) {
      total[0] = by_lane<Values>(
          [&](unsigned i) { return total[0].values[i] / static_cast<typename U::Real>(degree); });
    }
#pragma unroll
    for (unsigned slot = 0; slot < totals; ++slot) unit.write(total[slot], job.task.out[slot], key);
  }
};

/// What a row of the output sends back along its edges.
template <class T, bool is_pna>
struct Upstream {
  using U = Unit<T>;
  using Real = typename U::Real;
  using Values = typename U::Values;

  typename U::Packed gradients[is_pna ? graph::slots : 1];
  typename U::Packed extremes[is_pna ? 2 : 1];
  Real degree;

  __device__ __forceinline__ static bool needs_message(const graph::Task& task) {
    return is_pna || task.aggregate == Aggregate::min || task.aggregate == Aggregate::max;
  }

  __device__ __forceinline__ static Upstream fetch(const graph::GatherJob& job, const U& unit,
                                                   std::uint64_t row) {
    Upstream from{};
#pragma unroll
    for (unsigned slot = 0; slot < (is_pna ? graph::slots : 1); ++slot)
      from.gradients[slot] = unit.fetch(job.task.out_gradient[slot], row);
    if constexpr (is_pna) {
      from.extremes[0] = unit.fetch(job.task.out[graph::max_slot], row);
      from.extremes[1] = unit.fetch(job.task.out[graph::min_slot], row);
    } else if (needs_message(job.task)) {
      from.extremes[0] = unit.fetch(job.task.out[0], row);
    } else if (job.task.aggregate == Aggregate::mean) {
      from.degree = static_cast<Real>(job.row_starts[row + 1] - job.row_starts[row]);
    }
    return from;
  }

  /// The gradient of the message `weight * (a MUL b)`, without that of the squares.
  [[nodiscard]] __device__ __forceinline__ Values of_message(const graph::Task& task, Real weight,
                                                             const Values& a,
                                                             const Values& b) const {
    const Values first = U::unpack(gradients[0]);
    if (!needs_message(task)) {
      if (task.aggregate == Aggregate::add) return first;
      const Real inverse = 1 / degree;
      return by_lane<Values>([&](unsigned i) { return first.values[i] * inverse; });
    }
    const Values p = product(task.mul, a, b);
    const auto if_winning = [&](const Values& gradient, const Values& extreme) {
      return by_lane<Values>([&](unsigned i) {
        return U::rounded(weight * p.values[i]) == extreme.values[i] ? gradient.values[i] : Real{};
      });
    };
    if constexpr (is_pna) {
      const Values high = if_winning(U::unpack(gradients[graph::max_slot]), U::unpack(extremes[0]));
      const Values low = if_winning(U::unpack(gradients[graph::min_slot]), U::unpack(extremes[1]));
      return by_lane<Values>(
          [&](unsigned i) { return first.values[i] + high.values[i] + low.values[i]; });
    } else {
      return if_winning(first, U::unpack(extremes[0]));
    }
  }
};

/// The gradient of the key's own row, of the input or of the relations. MUL is symmetric.
template <class T, bool is_pna>
struct Backward {
  using U = Unit<T>;
  using Values = typename U::Values;
  static constexpr unsigned totals = 1;
  static constexpr unsigned batch = is_pna ? 1 : 2;

  struct Loaded {
    Upstream<T, is_pna> upstream;
    typename U::Packed other;
    typename U::Real weight;
  };

  const graph::GatherJob& job;
  const U& unit;
  std::uint64_t key;
  bool is_input = job.order.by == graph::SortKey::column;
  typename U::Packed own = Upstream<T, is_pna>::needs_message(job.task)
                               ? unit.fetch(is_input ? job.task.input : job.task.relation, key)
                               : typename U::Packed{};

  [[nodiscard]] __device__ __forceinline__ Aggregate fold_of(unsigned /*slot*/) const {
    return Aggregate::add;
  }

  [[nodiscard]] __device__ __forceinline__ Loaded fetch(const graph::SortedEdge& edge) const {
    Loaded loaded{Upstream<T, is_pna>::fetch(job, unit, edge.first),
                  {},
                  unit.weight(job.task, edge.position)};
    if (job.task.mul != Mul::add || Upstream<T, is_pna>::needs_message(job.task))
      loaded.other =
          is_input ? unit.relation(job.task, edge.second) : unit.fetch(job.task.input, edge.second);
    return loaded;
  }

  __device__ __forceinline__ void add(const Loaded& edge, Values* total) const {
    const Mul mul = job.task.mul;
    const Values a = U::unpack(own);
    const Values b = U::unpack(edge.other);
    Values g = edge.upstream.of_message(job.task, edge.weight, a, b);
    if constexpr (is_pna) {
      const Values squares = U::unpack(edge.upstream.gradients[graph::squares_slot]);
      Values root = a;
      const bool is_whole = job.task.conventions.squares_messages;
      if (mul != Mul::add || is_whole) root = product(mul, a, b);
      const typename U::Real factor = is_whole ? 2 * edge.weight : 2;
      g = by_lane<Values>([&](unsigned i) {
        return g.values[i] + times_gradient(squares.values[i], factor * root.values[i]);
      });
    }
    g = by_lane<Values>([&](unsigned i) { return edge.weight * g.values[i]; });
    if (mul == Mul::mul) {
      g = product(Mul::mul, g, b);
    } else if (mul == Mul::rotate) {
      const auto conjugate =
          by_lane<Values>([&](unsigned i) { return i < U::half ? b.values[i] : -b.values[i]; });
      g = product(Mul::rotate, g, conjugate);
    }
    total[0] = fold_values(Aggregate::add, total[0], g);
  }

  __device__ __forceinline__ void finish(Values* total, std::uint64_t /*degree*/) const {
    unit.write(total[0], is_input ? job.task.input_gradient : job.task.relation_gradient, key);
  }
};

/// One unit's part in the gradient of the weight of an edge in the order by row.
template <class T, bool is_pna>
__device__ __forceinline__ auto weight_gradient_part(const graph::GatherJob& job,
                                                     const Unit<T>& unit,
                                                     const graph::SortedEdge& edge) {
  using U = Unit<T>;
  const auto upstream = Upstream<T, is_pna>::fetch(job, unit, edge.key);
  const auto loaded = Forward<T, is_pna>{job, unit, edge.key}.fetch(edge);
  const auto x = U::unpack(loaded.input);
  const auto r = U::unpack(loaded.relation);
  const auto p = product(job.task.mul, x, r);
  const auto g = upstream.of_message(job.task, loaded.weight, x, r);
  typename U::Real sum = 0;
#pragma unroll
  for (unsigned i = 0; i < U::lanes; ++i) {
    sum += g.values[i] * p.values[i];
    if constexpr (is_pna) {
      sum += times_gradient(
          U::unpack(upstream.gradients[graph::squares_slot]).values[i],
          job.task.conventions.squares_messages ? 2 * loaded.weight * p.values[i] * p.values[i]
          : job.task.mul == Mul::add ? r.values[i] * r.values[i] + x.values[i] * x.values[i]
                                     : p.values[i] * p.values[i]);
    }
  }
  return sum;
}

}  // namespace allfold::cuda
