#include "cli/fold.hpp"

#include <algorithm>
#include <limits>

#include "io/cell_types.hpp"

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

AnyType Fold::item_type() const {
  return {plan_.element(), to_bytes(extent_of(plan_.element())).value()};
}

std::span<const std::byte> Fold::operand(const io::Cells& cells, const io::Mask& missing,
                                         std::int64_t position) {
  if (!plan_.op.locates()) return cells.bytes();
  pairs_.resize(to_bytes(count_ * extent_of(plan_.element())).value());
  visit_pairs(plan_.working, pairs_, [&]<class T>(T, auto* pair) {
    const std::uint8_t* is_missing = missing.data();
    for (const T cell : cells.as<T>()) *pair++ = {cell, *is_missing++ != 0 ? last_index : position};
  });
  return pairs_;
}

void Fold::start(Count cells) {
  count_ = cells;
  spare_.reset(plan_.working, count_);
  missing_.assign(count_.value(), 1);
  io::overwrite(spare_, missing_, plan_.identity);
  const std::span<const std::byte> identities = operand(spare_, missing_, last_index);
  total_.assign(identities.begin(), identities.end());
  if (plan_.fill) present_.assign(count_.value(), 0);
}

void Fold::add(io::Cells& cells, const io::Mask& missing, std::size_t position) {
  io::convert(cells, plan_.working, spare_);
  if (plan_.fill) {
    io::overwrite(cells, missing, plan_.identity);
    for (std::size_t cell = 0; cell < present_.size(); ++cell) present_[cell] += 1U - missing[cell];
  }
  reduce_local(operand(cells, missing, narrow<std::int64_t>(position)).data(), total_.data(),
               count_.value(), item_type(), plan_.op.builtin);
}

void Fold::merge(Communicator& world) {
  world.allreduce(MPI_IN_PLACE, total_.data(), count_.value(), item_type(), plan_.op.builtin);
  if (plan_.fill) world.allreduce(std::span{present_}, sum);
}

const FoldResult& Fold::finish(std::size_t file_count) {
  split_total();
  if (plan_.op.is_mean) {
    if (!plan_.fill) present_.assign(count_.value(), narrow<std::uint32_t>(file_count));
    io::divide(result_.values, present_);
  }
  io::convert(result_.values, plan_.result, spare_);
  if (plan_.fill) mark_cells_missing_everywhere();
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

void Fold::mark_cells_missing_everywhere() {
  std::ranges::transform(present_, missing_.begin(),
                         [](std::uint32_t files) { return files == 0; });
  io::overwrite(result_.values, missing_, *plan_.fill);
}

}  // namespace allfold::cli
