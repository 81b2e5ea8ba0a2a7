#pragma once

#include <optional>

#include "core/call.hpp"
#include "memory/payload.hpp"
#include "node/channel.hpp"

namespace allfold::node {

enum class Algorithm : std::uint8_t {
  short_fold,  ///< One round of `exchange` or `reduce_scatter`, which `ShortFold` can also run.
  exchange,
  shared_out,
  tree,
  grid,
  reduce_scatter,
  bcast,
  scatter,
  gather,
  gather_by_tree,
  alltoall,
};

/// What the choice rests on. It is the same on all ranks.
struct Problem {
  Collective kind;
  Bytes size;  ///< On the wire: the message, or a share. It plays no part if shares vary.
  Bytes unit_size;
  bool shares_vary;
  bool folds_at_once;
  bool commutes;
};

/// Nothing if a unit is too large for the channel.
std::optional<Algorithm> choose(const Channel& channel, const Problem& problem);

/// Whether a payload that `folds_at_once` would work here, and at no loss. `size` is one rank's
/// input.
bool may_fold_at_once(const Channel& channel, Collective kind, Bytes size);

/// Runs a collective among the two or more ranks of a channel. Operands are combined in rank order,
/// unless they commute.
/// A receive buffer of the wrong size leaves the channel intact: it throws `truncated` if too
/// short, and `mismatch` if too long where sizes must match.
void perform(Channel& channel, Algorithm algorithm, memory::Payload& payload, const Call& call);

/// The same by the algorithm that `choose` gives, or else false.
bool try_perform(Channel& channel, memory::Payload& payload, const Call& call);

}  // namespace allfold::node
