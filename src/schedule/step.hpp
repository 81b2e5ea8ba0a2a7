#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "core/call.hpp"

/// Collective algorithms as data. A message is cut into windows, and a window into chunks, alike on
/// all ranks. A schedule is one rank's steps for one window, and is run once for each.
///
/// Where a collective has shares, chunk `r` is a piece of rank `r`'s; in an alltoall, of what goes
/// to it or comes from it. Otherwise the chunks follow one another in the message.
namespace allfold::schedule {

/// Consecutive chunks, slots or ranks.
struct Range {
  int first = 0;
  int count = 0;

  [[nodiscard]] int end() const { return first + count; }
  [[nodiscard]] bool contains(int index) const { return first <= index && index < end(); }
  [[nodiscard]] bool overlaps(Range other) const {
    return std::max(first, other.first) < std::min(end(), other.end());
  }

  /// Part `index` of `parts` nearly equal ones. It may be empty.
  [[nodiscard]] Range part(int index, int parts) const {
    const int longer = count % parts;
    return {first + count / parts * index + std::min(index, longer),
            count / parts + (index < longer ? 1 : 0)};
  }

  friend bool operator==(Range, Range) = default;
};

/// Where a step's chunks lie: in one of the user's buffers, or in the scratch slots from this
/// number on. A slot holds one chunk in wire form.
using Place = int;
inline constexpr Place in_input = -1;
inline constexpr Place in_output = -2;
inline constexpr Place nowhere = -3;

enum class Action : std::uint8_t {
  send,     ///< Starts to send `from` to `peer`, as one message.
  receive,  ///< Starts to receive `to` from `peer`.
  combine,  ///< `to = from OP right`.
  copy,     ///< `to = from`. It encodes from the input, and decodes to the output.
  // All ranks of a node take these together, through shared memory. `peer` is the root among them.
  node_reduce,
  node_exscan,
  node_bcast,
  node_gather,  ///< Each rank brings the chunk of its own share.
};

/// One bit for each transfer that may be under way.
using Transfers = std::uint16_t;
inline constexpr int max_transfers = 16;

struct Step {
  Action action;
  std::uint8_t transfer = 0;  ///< The number under which a send or a receive is awaited.
  Transfers awaits = 0;       ///< What must be complete before this step begins.
  int peer = 0;
  Range chunks;
  Place from = nowhere;
  Place right = nowhere;
  Place to = nowhere;
};

/// After the last step, all transfers are awaited.
struct Schedule {
  std::vector<Step> steps;
  int slots = 0;
};

/// How one rank's buffers can be used. Ranks may differ in this: it changes no message.
struct Access {
  bool input_is_wire = false;  ///< Otherwise only `copy` can reach it.
  bool output_is_wire = false;
  bool in_place = false;

  friend bool operator==(Access, Access) = default;
};

}  // namespace allfold::schedule
