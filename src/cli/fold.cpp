#include "cli/fold.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "cli/fold_moments.hpp"
#include "compress/fields.hpp"
#include "core/op.hpp"
#include "io/cell_types.hpp"
#include "kernels/combine.hpp"

namespace allfold::cli {
namespace {

/// A missing cell has this index, so that it loses a tie with a real one.
constexpr std::int64_t last_index = std::numeric_limits<std::int64_t>::max();

/// Calls `visit(T{}, pairs)` with the bytes as pairs of a cell and an index.
void visit_pairs(Scalar type, std::vector<std::byte>& bytes, auto visit) {
  io::visit_cell_type(type, [&]<class T>(T cell) {
    if constexpr (io::family_of<T> != Family::complex) {
      visit(cell, reinterpret_cast<Loc<T, std::int64_t>*>(bytes.data()));
    }
  });
}

}  // namespace

Fold::Fold(FoldPlan plan, const BoundOptions& bound, bool has_gaps)
    : plan_{std::move(plan)}, bound_{bound}, has_gaps_{has_gaps} {
  if (!bound.absolute) return;
  if (plan_.op.is_spread()) fail(ErrorCode::invalid_op, "--abs needs --filter with std and var");
  const BuiltinOp op = plan_.op.builtin;
  if (op != sum && op != min && op != max && plan_.working != Scalar::boolean) {
    fail(ErrorCode::invalid_op, "--abs needs --op sum, mean, min or max, not {}", name_of(op));
  }
  if (compression::type_code(plan_.working) == 0) {
    fail(ErrorCode::invalid_type,
         "--abs needs a result of float16, float32 or float64, but this fold is in {}",
         traits_of(plan_.working).name);
  }
}

std::span<double> Fold::real_totals() {
  return {reinterpret_cast<double*>(total_.data()), count_.value()};
}

std::span<const std::byte> Fold::operand(const io::Cells& cells, const io::Mask& missing,
                                         std::int64_t position) {
  if (!plan_.op.locates()) return cells.bytes();
  pairs_.resize(to_bytes(cells.count() * extent_of(plan_.element())).value());
  visit_pairs(plan_.working, pairs_, [&]<class T>(T, auto* pair) {
    const std::uint8_t* is_missing = missing.data();
    for (std::size_t at = 0; at < cells.count().value(); at += count_.value(), ++position) {
      for (const T cell : cells.as<T>().subspan(at, count_.value()))
        *pair++ = {cell, *is_missing++ != 0 ? last_index : position};
    }
  });
  return pairs_;
}

void Fold::start(Count cells) {
  count_ = cells;
  spare_.reset(plan_.working, count_);
  missing_.assign(count_.value(), 1);
  io::overwrite(spare_, missing_, plan_.identity);
  const std::span<const std::byte> identities = operand(spare_, missing_, 0);
  total_.assign(identities.begin(), identities.end());
  present_.assign(count_.value(), 0);
  if (plan_.op.is_spread()) means_.assign(count_.value(), 0);
}

void Fold::add(io::Cells& cells, const io::Mask& missing, std::size_t position) {
  if (plan_.op.builtin == sum && plan_.working == Scalar::float64) {
    if (cells.type() != Scalar::float32) io::convert(cells, Scalar::float64, spare_);
    if (!plan_.op.is_spread()) return add_to_sums(cells, missing, real_totals(), present_);
    return add_to_spreads(cells, missing, means_, real_totals(), present_);
  }
  io::convert(cells, plan_.working, spare_);
  if (has_gaps_) io::overwrite(cells, missing, plan_.identity);
  const std::byte* layer = operand(cells, missing, narrow<std::int64_t>(position)).data();
  const std::size_t count = count_.value();
  for (std::size_t at = 0; at < cells.count().value(); at += count, layer += total_.size()) {
    kernels::combine(plan_.op.builtin, Layout::of(plan_.element()), layer, total_.data(), count_);
    if (!has_gaps_) continue;
    for (std::size_t cell = 0; cell < count; ++cell) present_[cell] += 1U - missing[at + cell];
  }
}

void Fold::merge(World& world, std::size_t layers) {
  if (plan_.op.is_spread()) return merge_spreads(world, means_, real_totals(), present_);
  if (bound_.absolute) return merge_compressed(world, layers);
  world.fold_for_all({total_.data(), count_.value(), plan_.element(), plan_.op.builtin});
  if (has_gaps_) world.allreduce(std::span{present_}, sum);
}

void Fold::merge_compressed(World& world, std::size_t layers) {
  const std::size_t fewest = has_gaps_ ? merge_counts_compressed(world, layers) : layers;
  double bound = *bound_.absolute;
  // A mean divides the sum's error too, so its sum may be coarser.
  if (plan_.op.is_mean() && fewest > 1)
    bound = std::nextafter(bound * static_cast<double>(fewest), 0.0);
  // Missing cells already hold the identity. The collective's fill value would absorb the others.
  world.fold_for_first(
      {total_.data(), count_.value(), plan_.element(), plan_.op.builtin, bound, bound_.threads});
}

std::size_t Fold::merge_counts_compressed(World& world, std::size_t layers) {
  // Plain counts would outweigh the compressed values. Within a quarter, they round back exactly.
  spare_.reset(Scalar::float64, count_);
  const std::span<double> counts = spare_.as<double>();
  std::ranges::copy(present_, counts.begin());
  world.fold_for_all({counts.data(), counts.size(), element_of<double>, sum, 0.25, bound_.threads});
  std::size_t fewest = layers;
  for (std::size_t cell = 0; cell < counts.size(); ++cell) {
    present_[cell] = static_cast<std::uint32_t>(std::lrint(counts[cell]));
    if (present_[cell] != 0) fewest = std::min<std::size_t>(fewest, present_[cell]);
  }
  return fewest;
}

FoldResult& Fold::finish(std::size_t layers) {
  split_total();
  if (plan_.op.statistic != Statistic::none) {
    if (!has_gaps_) present_.assign(count_.value(), narrow<std::uint32_t>(layers));
    io::divide(result_.values, present_);
  }
  if (plan_.op.statistic == Statistic::deviation) {
    for (double& cell : result_.values.as<double>()) cell = std::sqrt(cell);
  }
  io::convert(result_.values, plan_.result, spare_);
  if (has_gaps_) {
    result_.missing.resize(count_.value());
    std::ranges::transform(present_, result_.missing.begin(),
                           [](std::uint32_t files) { return files == 0; });
  }
  return result_;
}

void Fold::split_total() {
  result_.values.reset(plan_.working, count_);
  if (!plan_.op.locates()) {
    std::ranges::copy(total_, result_.values.bytes().begin());
    return;
  }
  result_.indices.reset(Scalar::int64, count_);
  visit_pairs(plan_.working, total_, [&]<class T>(T, const auto* pair) {
    std::int64_t* index = result_.indices.as<std::int64_t>().data();
    for (T& value : result_.values.as<T>()) {
      value = pair->value;
      *index++ = pair->index == last_index ? -1 : pair->index;
      ++pair;
    }
  });
}

}  // namespace allfold::cli
