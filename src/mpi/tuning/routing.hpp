#pragma once

#include "mpi/communicator_state.hpp"
#include "mpi/native_form.hpp"

/// What a communicator's table says about forwarding and compressing a call of the drop-in.
namespace allfold::mpi::tuning {

/// Null if there is no rule. The answer is the same on all ranks.
inline const schedule::Rule* rule_for(const Call& call, const CommunicatorState& state) {
  if (state.tuning() == nullptr || call.shares_vary) return nullptr;
  const bool sends_own_block = call.kind != Collective::scatter &&
                               call.kind != Collective::reduce_scatter &&
                               (call.kind != Collective::bcast || state.rank() == call.root);
  return state.tuning()->rule_for(call.kind,
                                  sends_own_block ? call.send.size() : call.receive.size());
}

/// `reduction` is null for a mover. Reproducible sums are not elementwise, and 16-bit ones are not
/// trusted.
inline bool forwards(const Call& call, const Reduction* reduction, const CommunicatorState& state) {
  const schedule::Rule* rule = rule_for(call, state);
  if (rule == nullptr || !rule->forwards) return false;
  if (reduction == nullptr) return true;
  const auto element = reduction->layout().uniform_element();
  return reduction->is_elementwise() && element &&
         mpi_arithmetic_is_trusted(reduction->op().builtin(), *element);
}

/// Nothing if the table leaves that to the default.
inline std::optional<bool> compresses(const Call& call, const CommunicatorState& state) {
  const schedule::Rule* rule = rule_for(call, state);
  return rule != nullptr ? rule->compresses : std::nullopt;
}

}  // namespace allfold::mpi::tuning
