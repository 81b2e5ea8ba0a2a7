#pragma once

#include "mpi/arguments.hpp"
#include "mpi/communicator_state.hpp"
#include "mpi/compression/terms.hpp"
#include "mpi/network/transfers.hpp"

namespace allfold::mpi::compression {

/// Whether `try_compressed` has anything to decide.
inline bool is_asked_for(const Caller& caller, const CommunicatorState& state) {
  return caller.native != nullptr ? state.has_policy()
                                  : caller.options.error_bound || caller.options.fill;
}

/// Completes the call with compressed messages, or touches nothing and gives false on all ranks.
/// `op` is empty for a mover. The C++ API's bound is an order, so one that cannot be used throws;
/// the drop-in's is a permission.
bool try_compressed(const Call& call, std::optional<Op> op, const Caller& caller,
                    CommunicatorState& state);

/// The compressed calls of this process so far.
struct Savings {
  std::size_t calls;
  Traffic traffic;
};

/// Starts the count again.
Savings take_savings();

}  // namespace allfold::mpi::compression
