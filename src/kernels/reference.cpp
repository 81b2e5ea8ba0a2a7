#include "kernels/reference.hpp"

#include <utility>

#include "core/element.hpp"

namespace allfold::kernels {
namespace {

template <Scalar scalar, BuiltinOp... ops>
void add_ops(KernelSet& kernels) {
  (kernels.set(ops, {scalar}, reference_kernel<ops, Storage<scalar>>), ...);
}

template <Scalar scalar>
void add_scalar(KernelSet& kernels) {
  constexpr Family family = traits_of(scalar).family;
  constexpr bool is_integer =
      family == Family::signed_integer || family == Family::unsigned_integer;
  constexpr bool is_real = is_integer || family == Family::floating;
  if constexpr (is_real || family == Family::complex) add_ops<scalar, sum, prod>(kernels);
  if constexpr (is_real) add_ops<scalar, min, max>(kernels);
  if constexpr (is_integer || family == Family::boolean) {
    add_ops<scalar, logical_and, logical_or, logical_xor>(kernels);
  }
  if constexpr (is_integer || family == Family::byte) {
    add_ops<scalar, bit_and, bit_or, bit_xor>(kernels);
  }
}

/// One member of a pair, with its type erased so that all pairs share one loop.
struct Member {
  bool (*beats)(const std::byte* member, const std::byte* rival);
  void (*copy)(const std::byte* from, std::byte* to);
  std::size_t size;
};

template <BuiltinOp op, class T>
bool beats_at(const std::byte* member, const std::byte* rival) {
  return scalar::beats<op>(load<T>(member), load<T>(rival));
}

template <class T>
void copy_member(const std::byte* from, std::byte* to) {
  store(load<T>(from), to);
}

template <BuiltinOp op, class T>
constexpr Member member_of{beats_at<op, T>, copy_member<T>, sizeof(T)};

[[gnu::always_inline]] inline void select_pairs(const std::byte* left, const std::byte* right,
                                                std::byte* out, std::size_t count,
                                                const Member& value, const Member& index) {
  const std::size_t width = std::max(value.size, index.size);
  for (std::size_t at = 0; at < count * 2 * width; at += 2 * width) {
    const bool left_wins = scalar::left_pair_wins(
        value.beats(left + at, right + at), value.beats(right + at, left + at),
        index.beats(left + at + width, right + at + width));
    const std::byte* winner = (left_wins ? left : right) + at;
    value.copy(winner, out + at);
    index.copy(winner + width, out + at + width);
  }
}

[[gnu::noinline]] void select_any_pairs(const std::byte* left, const std::byte* right,
                                        std::byte* out, std::size_t count, const Member& value,
                                        const Member& index) {
  select_pairs(left, right, out, count, value, index);
}

template <BuiltinOp op, class Value, class Index>
void pair_kernel(const std::byte* left, const std::byte* right, std::byte* out, std::size_t count) {
  // MPI_LONG_DOUBLE_INT is the one MPI pair that has no SIMD kernel, so it gets a loop of its own.
  if constexpr (std::same_as<Value, long double> && std::same_as<Index, std::int32_t>) {
    select_pairs(left, right, out, count, member_of<op, Value>, member_of<minloc, Index>);
  } else {
    select_any_pairs(left, right, out, count, member_of<op, Value>, member_of<minloc, Index>);
  }
}

template <Scalar value, Scalar index>
void add_pair(KernelSet& kernels) {
  if constexpr (index != Scalar::none && is_valid({value, index})) {
    kernels.set(minloc, {value, index}, pair_kernel<minloc, Storage<value>, Storage<index>>);
    kernels.set(maxloc, {value, index}, pair_kernel<maxloc, Storage<value>, Storage<index>>);
  }
}

template <Scalar value, std::size_t... scalars>
void add_pairs_with(KernelSet& kernels) {
  (add_pair<value, Scalar{scalars}>(kernels), ...);
}

template <std::size_t... scalars>
void add_all(KernelSet& kernels, std::index_sequence<scalars...> /*unused*/) {
  (add_scalar<Scalar{scalars}>(kernels), ...);
  (add_pairs_with<Scalar{scalars}, scalars...>(kernels), ...);
}

}  // namespace

void add_reference_kernels(KernelSet& kernels) {
  add_all(kernels, std::make_index_sequence<KernelSet::scalar_count>{});
}

}  // namespace allfold::kernels
