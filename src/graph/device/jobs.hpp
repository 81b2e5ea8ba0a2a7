#pragma once

// The graph's kernel launches, as plain data. All addresses are the device's.

#include <span>
#include <variant>

#include "graph/task.hpp"

namespace allfold::graph {

/// The index that an order sorts the edges by.
enum class SortKey : std::uint8_t { row, column, type };

/// An edge in an order. Its other two indices follow the key in the sequence row, column, type.
struct SortedEdge {
  std::uint64_t key;
  std::uint64_t first;
  std::uint64_t second;
  std::uint64_t position;  ///< In the caller's arrays.
};

/// An array of `SortedEdge`, with members of 32 bits unless it is wide.
struct EdgeArray {
  std::byte* data;
  std::uint64_t size;
  bool is_wide;
};

struct OrderView {
  SortKey by;
  EdgeArray edges;
  std::uint64_t keys;
  std::uint64_t* starts;  ///< Where each key's edges start, and last of all their number.
};

struct Grid {
  static constexpr unsigned block_size = 128;
  static constexpr unsigned warp_size = 32;
  static constexpr unsigned max_blocks = 0x7fffffff;
  static constexpr unsigned max_slabs = 0xffff;

  unsigned blocks;  ///< Threads stride over the work that these do not cover at once.
  unsigned slabs = 1;
};

/// A step in making or comparing a plan. None of them reads through a caller's index.
struct IndexJob {
  enum class Work : std::uint8_t {
    take_in,       ///< From `given` to `by_row`, unsorted. An index outside `shape` is a fault.
                   ///< `places`, if given, picks the edges.
    give_back,     ///< From `by_row` to `keys`, as the three arrays of the caller's order.
    extract_mask,  ///< `keys` gets 1 where `is_kept` has 0, and otherwise 0. `places` gets 0,
                   ///< 1, 2...
    count_kept,    ///< Once those are sorted, a 1 in `keys` is a fault.
    compare,       ///< An edge of `given` that differs from its copy in `by_row` is a fault.
    extract_keys,  ///< From `by_row` to `keys`, and 0, 1, 2... to `places`.
    arrange,       ///< From `by_row` to `order`, once `keys` and `places` are sorted.
  };

  Work work;
  Grid grid;
  EdgeArray by_row;
  Edges given;
  Shape shape;
  std::uint64_t*
      fault;  ///< Is lowered to the position of a fault; but for `compare`, of the first.
  OrderView order;
  std::uint64_t* keys;
  std::uint64_t* places;
  const std::uint8_t* is_kept;
};

/// A stable sort of pairs by the low `bits` of their keys. Neither that nor `size` is 0.
struct SortJob {
  std::uint64_t size;
  int bits;
  const std::uint64_t* keys;
  const std::uint64_t* places;
  std::uint64_t* sorted_keys;
  std::uint64_t* sorted_places;
  std::span<std::byte> scratch;
};

/// What one thread takes of a matrix's row: its unit.
enum class Access : std::uint8_t {
  whole,    ///< Four neighbouring elements, or two of float64.
  halves,   ///< As many, half of them real parts and half imaginary ones.
  complex,  ///< One real and one imaginary part.
  single,   ///< One element.
};

/// A key with more edges than this is cut wherever the place in the order is a multiple of it.
inline constexpr std::uint64_t chunk_edges = 64;
inline constexpr std::uint64_t group_chunks = 32;
/// Of one unit's totals, for one aggregate.
inline constexpr std::uint64_t partial_size = 16;

/// By row it computes the output, by column the input's gradient, and by type the relations'.
struct GatherJob {
  enum class Phase : std::uint8_t {
    chunks,   ///< Folds each piece of a cut key, but for its first, into `partials`.
    groups,   ///< Folds each group of chunks that all have one key into the group's first.
    keys,     ///< Folds each key's first piece and its partials, and writes the result.
    weights,  ///< Apart from the others: each weight's gradient, from its head's units, by row.
  };

  Task task;
  OrderView order;
  const std::uint64_t* row_starts;
  Access access;
  Phase phase;
  Grid grid;
  unsigned lane_bits;  ///< A slab has 2^lane_bits units, for as many neighbouring threads.
  std::uint64_t first_unit;
  std::uint64_t units;
  std::uint64_t head_units;
  std::byte* partials;  ///< For each chunk, for each aggregate, `units` of them.

  /// How many chunks, groups, keys or weights the phase has.
  [[nodiscard]] constexpr std::uint64_t items() const {
    if (phase == Phase::chunks) return (order.edges.size + chunk_edges - 1) / chunk_edges;
    if (phase == Phase::groups) return order.edges.size / (chunk_edges * group_chunks);
    return phase == Phase::keys ? order.keys : order.edges.size * task.heads;
  }
};

struct DeviceJob {
  std::variant<IndexJob, SortJob, GatherJob> step;
};

}  // namespace allfold::graph
