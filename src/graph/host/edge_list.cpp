#include "graph/host/edge_list.hpp"

#include <algorithm>
#include <array>
#include <atomic>

#include "core/divide.hpp"
#include "core/threads.hpp"
#include "graph/engine.hpp"

namespace allfold::graph {
namespace {

constexpr std::size_t batch_length = 512;
constexpr std::size_t edges_per_task = 32 * batch_length;

constexpr std::array<std::int64_t, batch_length> untyped{};

/// Some edges, as 64-bit indices.
class EdgeBatch {
 public:
  EdgeBatch(const Edges& edges, std::size_t begin, std::size_t end)
      : first{begin},
        size{std::min(batch_length, end - begin)},
        row{widen(edges.row, storage_[0])},
        column{widen(edges.column, storage_[1])},
        type{edges.type.size != 0 ? widen(edges.type, storage_[2]) : untyped.data()} {}

  const std::size_t first;
  const std::size_t size;
  const std::int64_t* const row;
  const std::int64_t* const column;
  const std::int64_t* const type;

 private:
  const std::int64_t* widen(const Indices& indices, std::int64_t* room) const {
    if (indices.type == Scalar::int64)
      return static_cast<const std::int64_t*>(indices.data) + first;
    std::copy_n(static_cast<const std::int32_t*>(indices.data) + first, size, room);
    return room;
  }

  std::int64_t storage_[3][batch_length];
};

/// Whether every batch passes. It stops soon after one has not.
template <class Test>
bool all_batches(const Edges& edges, int threads, const Test& passes) {
  std::atomic<bool> all_pass = true;
  const std::size_t size = edges.row.size;
  share_out(divide_up(size, edges_per_task), threads, [&](std::size_t task, int /*thread*/) {
    const std::size_t end = std::min(size, (task + 1) * edges_per_task);
    for (std::size_t first = task * edges_per_task; first < end && all_pass;
         first += batch_length) {
      if (!passes(EdgeBatch{edges, first, end})) all_pass = false;
    }
  });
  return all_pass;
}

[[noreturn]] void report_first_bad_edge(const Edges& edges, const Shape& shape) {
  for (std::size_t first = 0; first < edges.row.size; first += batch_length) {
    const EdgeBatch batch{edges, first, edges.row.size};
    for (std::size_t i = 0; i < batch.size; ++i) {
      check_edge(first + i, batch.row[i], batch.column[i],
                 edges.type.size != 0 ? std::optional{batch.type[i]} : std::nullopt, shape);
    }
  }
  fail(ErrorCode::invalid_argument, "the edges changed while they were read");
}

constexpr std::size_t least_block_cost = 2048;

bool needs_wide_words(const Shape& shape, std::size_t edges) {
  return edges > UINT32_MAX ||
         std::bit_width(shape.rows | shape.columns) + link_format(shape).relation_bits > 32;
}

/// Each index is read once, so what is kept is what was checked, whatever other threads do.
template <class Word>
bool take_in(const EdgeBatch& batch, Shape limits, LinkFormat format, Word* __restrict rows,
             Word* __restrict links) {
  const auto once = [](const std::int64_t* index) {
    return static_cast<std::uint64_t>(__atomic_load_n(index, __ATOMIC_RELAXED));
  };
  const std::int64_t* const given[] = {batch.row, batch.column, batch.type};
  bool fits = true;
  for (std::size_t i = 0, size = batch.size; i < size; ++i) {
    const std::uint64_t row = once(given[0] + i);
    const std::uint64_t column = once(given[1] + i);
    const std::uint64_t type = once(given[2] + i);
    fits &= row < limits.rows && column < limits.columns && type < limits.relations;
    rows[i] = static_cast<Word>(row);
    links[i] = static_cast<Word>(format.link(column, type));
  }
  return fits;
}

}  // namespace

EdgeList::EdgeList(const Edges& edges, const Shape& shape, int threads, bool is_wide)
    : shape_{shape},
      format_{link_format(shape)},
      size_{edges.row.size},
      is_wide_{is_wide || needs_wide_words(shape, size_)},
      rows_{Count{size_}, is_wide_},
      links_{Count{size_}, is_wide_} {
  const Shape limits{shape.rows, shape.columns, edges.type.size != 0 ? shape.relations : 1};
  const bool is_valid = all_batches(edges, threads, [&](const EdgeBatch& batch) {
    return with_word([&]<class Word>(Word /*zero*/) {
      return take_in(batch, limits, format_, rows_.as<Word>() + batch.first,
                     links_.as<Word>() + batch.first);
    });
  });
  if (!is_valid) report_first_bad_edge(edges, shape);
  // A second thread has time to spare for the order that backward needs.
  if (threads == 1 || size_ < std::max(edges_per_task, shape.columns)) return;
  share_out(2, threads, [&](std::size_t order, int /*thread*/) {
    try {
      static_cast<void>(order == 0 ? by_row() : by_column());
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): its first use tries again.
    }
  });
}

EdgeList::EdgeList(const EdgeList& parent, const std::uint8_t* is_kept, int threads)
    : shape_{parent.shape_}, format_{parent.format_}, is_wide_{parent.is_wide_} {
  const Renumbering numbers{is_kept, parent.size_};
  size_ = numbers.kept();
  rows_ = {Count{size_ + 1}, is_wide_};
  links_ = {Count{size_ + 1}, is_wide_};
  by_row_ = {shape_.rows, size_, is_wide_};
  by_column_ = {shape_.columns, size_, is_wide_};
  const std::array wholes{&parent.by_row(), &parent.by_column()};
  with_word([&]<class Word>(Word /*zero*/) {
    share_out(2, size_ < edges_per_task ? 1 : threads, [&](std::size_t half, int /*thread*/) {
      (half == 0 ? by_row_ : by_column_).filter<Word>(*wholes.at(half), numbers);
      const Word* from = (half == 0 ? parent.rows_ : parent.links_).as<Word>();
      Word* to = (half == 0 ? rows_ : links_).as<Word>();
      for (std::size_t edge = 0; edge < parent.size_; to += numbers.keeps(edge++)) *to = from[edge];
    });
  });
  std::call_once(has_rows_, [&] { by_row_.cut_into_blocks(least_block_cost); });
  std::call_once(has_columns_, [&] { by_column_.cut_into_blocks(column_block_cost()); });
}

bool EdgeList::matches(const Edges& edges, int threads) const {
  return all_batches(edges, threads, [&](const EdgeBatch& batch) {
    return with_word([&, format = format_]<class Word>(Word /*zero*/) {
      const Word* rows = rows_.as<Word>() + batch.first;
      const Word* links = links_.as<Word>() + batch.first;
      std::uint64_t difference = 0;
      for (std::size_t i = 0; i < batch.size; ++i) {
        difference |= (std::uint64_t{rows[i]} ^ batch.row[i]) |
                      (format.node(links[i]) ^ batch.column[i]) |
                      (format.relation(links[i]) ^ batch.type[i]);
      }
      return difference == 0;
    });
  });
}

std::size_t EdgeList::memory() const {
  const Count starts = Count{shape_.rows} + Count{shape_.columns};
  return (Count{size_}.times(6) * Bytes{is_wide_ ? 8U : 4U} + starts * Bytes{sizeof(std::uint64_t)})
      .value();
}

/// Each block has a partial sum for every relation, which must cost little beside its edges.
std::size_t EdgeList::column_block_cost() const {
  return std::max(least_block_cost, 32 * std::min(shape_.relations, size_ + shape_.columns));
}

const Order& EdgeList::by_row() const {
  std::call_once(has_rows_, [&] {
    by_row_ = {shape_.rows, size_, is_wide_};
    with_word([&]<class Word>(Word /*zero*/) {
      by_row_.sort<Word>(
          size_, [rows = rows_.as<Word>()](std::size_t edge) { return std::uint64_t{rows[edge]}; },
          [links = links_.as<Word>()](std::size_t edge) { return links[edge]; });
    });
    by_row_.cut_into_blocks(least_block_cost);
  });
  return by_row_;
}

const Order& EdgeList::by_column() const {
  std::call_once(has_columns_, [&] {
    by_column_ = {shape_.columns, size_, is_wide_};
    with_word([&, format = format_]<class Word>(Word /*zero*/) {
      const Word* rows = rows_.as<Word>();
      const Word* links = links_.as<Word>();
      by_column_.sort<Word>(
          size_, [=](std::size_t edge) { return format.node(links[edge]); },
          [=](std::size_t edge) { return format.link(rows[edge], format.relation(links[edge])); });
    });
    by_column_.cut_into_blocks(column_block_cost());
  });
  return by_column_;
}

}  // namespace allfold::graph
