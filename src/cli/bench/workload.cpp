#include "cli/bench/workload.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <functional>
#include <random>

#include "allfold/element.hpp"
#include "core/error.hpp"

namespace allfold::cli::bench {
namespace {

struct Least {
  auto operator()(auto a, auto b) const { return std::min(a, b); }
};

struct Greatest {
  auto operator()(auto a, auto b) const { return std::max(a, b); }
};

std::vector<int> inputs_of(int rank, int lowest, int highest) {
  std::minstd_rand random{static_cast<unsigned>(rank) * 7919 + 1};
  std::uniform_int_distribution<int> distribution{lowest, highest};
  std::vector<int> values(Pattern::period);
  std::ranges::generate(values, [&] { return distribution(random); });
  return values;
}

template <class T, class Combine>
Pattern fold_scalars(int first, int last) {
  // Small, so that no sum or product rounds or, in Open MPI's narrow kernels, saturates.
  constexpr int lowest = 1;
  constexpr int highest = 9;
  std::vector<int> values = inputs_of(first, lowest, highest);
  for (int rank = first + 1; rank <= last; ++rank) {
    std::ranges::transform(values, inputs_of(rank, lowest, highest), values.begin(), Combine{});
  }
  const std::vector<T> items(values.begin(), values.end());
  const auto bytes = std::as_bytes(std::span{items});
  return Pattern{{bytes.begin(), bytes.end()}};
}

template <class Value>
Pattern fold_minloc(int first, int last) {
  using Pair = Loc<Value, int>;
  std::vector<std::byte> bytes(Pattern::period * sizeof(Pair));
  std::vector<int> least(Pattern::period, INT32_MAX);
  for (int rank = first; rank <= last; ++rank) {
    const std::vector<int> values = inputs_of(rank, -1000, 1000);
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (values[i] >= least[i]) continue;
      least[i] = values[i];
      const auto value = static_cast<Value>(values[i]);
      std::memcpy(&bytes[i * sizeof(Pair)], &value, sizeof value);
      std::memcpy(&bytes[i * sizeof(Pair) + offsetof(Pair, index)], &rank, sizeof rank);
    }
  }
  return Pattern{std::move(bytes)};
}

/// `fold` combines the inputs of a range of ranks by a plain loop.
Workload exact(Workload work, Pattern (*fold)(int first, int last)) {
  work.input = [fold](int rank) { return fold(rank, rank); };
  work.judge = [fold](int first, int last) -> Judge {
    return [expected = fold(first, last)](std::size_t item, std::span<const std::byte> results,
                                          Side) { return expected.matches(item, results); };
  };
  return work;
}

template <class T, class Combine>
Workload scalars(const char* name, MPI_Datatype type, MPI_Op op) {
  return exact({name, type, op, sizeof(T)}, fold_scalars<T, Combine>);
}

template <class Value>
Workload minloc(const char* name, MPI_Datatype type) {
  return exact({name, type, MPI_MINLOC, sizeof(Loc<Value, int>)}, fold_minloc<Value>);
}

}  // namespace

void Pattern::write(std::size_t first, std::span<std::byte> to) const {
  for (std::size_t at = first % items_ * (bytes_.size() / items_); !to.empty(); at = 0) {
    const std::size_t size = std::min(to.size(), bytes_.size() - at);
    std::memcpy(to.data(), &bytes_[at], size);
    to = to.subspan(size);
  }
}

bool Pattern::matches(std::size_t first, std::span<const std::byte> data) const {
  for (std::size_t at = first % items_ * (bytes_.size() / items_); !data.empty(); at = 0) {
    const std::size_t size = std::min(data.size(), bytes_.size() - at);
    if (std::memcmp(data.data(), &bytes_[at], size) != 0) return false;
    data = data.subspan(size);
  }
  return true;
}

const Workload& workload_named(std::string_view name) {
  static const std::vector<Workload> workloads{
      scalars<float, std::plus<>>("float", MPI_FLOAT, MPI_OP_NULL),
      scalars<float, std::plus<>>("float sum", MPI_FLOAT, MPI_SUM),
      scalars<double, std::plus<>>("double sum", MPI_DOUBLE, MPI_SUM),
      scalars<float, Least>("float min", MPI_FLOAT, MPI_MIN),
      scalars<double, Greatest>("double max", MPI_DOUBLE, MPI_MAX),
      scalars<double, std::multiplies<>>("double prod", MPI_DOUBLE, MPI_PROD),
      scalars<std::int8_t, std::plus<>>("int8 sum", MPI_INT8_T, MPI_SUM),
      scalars<std::int32_t, Greatest>("int32 max", MPI_INT32_T, MPI_MAX),
      scalars<std::int64_t, std::bit_xor<>>("int64 xor", MPI_INT64_T, MPI_BXOR),
      minloc<double>("double_int minloc", MPI_DOUBLE_INT),
      minloc<short>("short_int minloc", MPI_SHORT_INT),
  };
  const auto found = std::ranges::find(workloads, name, &Workload::name);
  if (found == workloads.end()) fail(ErrorCode::invalid_argument, "no workload is named {}", name);
  return *found;
}

}  // namespace allfold::cli::bench
