#pragma once

#include "core/error.hpp"
#include "core/function_ref.hpp"
#include "engine/transport.hpp"

/// Decisions that no rank may take alone. All are collective.
namespace allfold::engine {

inline std::int64_t lowest_of(const Startup& startup, std::int64_t own) {
  startup.keep_lowest({&own, 1});
  return own;
}

inline bool all_agree(const Startup& startup, bool holds) {
  return lowest_of(startup, holds ? 1 : 0) == 1;
}

/// Local. Whether `step` gave true, and did not run out of memory.
bool succeeds_here(FunctionRef<bool()> step);

/// The same on every rank.
bool succeeds_everywhere(const Startup& startup, FunctionRef<bool()> step);

/// Thrown on all ranks at once, so they are still in step.
class TeamLacksMemory : public Error {
 public:
  TeamLacksMemory() : Error{ErrorCode::out_of_memory, "a rank has no memory for the set-up"} {}
};

/// Making the message takes memory, but this copy does not.
TeamLacksMemory lack_of_memory();

/// Takes the local `step`, or throws `TeamLacksMemory` if any rank runs out of memory in it.
void allocate_everywhere(const Startup& startup, FunctionRef<void()> step);

}  // namespace allfold::engine
