#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "core/function.hpp"
#include "mpi/arguments.hpp"

/// Which functions the drop-in may serve in this process. All ranks of a job must agree on that.
namespace allfold::preload {

/// A bit for each `Function`, and above them one for the calls that only keep our state.
using FunctionBits = std::uint64_t;
inline constexpr std::size_t bookkeeping = function_names.size();

struct Standing {
  /// `served`, or why the MPI gets the calls untouched.
  std::atomic<mpi::Reason> route{mpi::Reason::not_started};
};

inline constinit std::array<Standing, bookkeeping + 1> standings{};

[[gnu::always_inline]] inline mpi::Reason standing_of(Function function) {
  return standings[static_cast<std::size_t>(function)].route.load(std::memory_order_relaxed);
}

inline bool keeps_books() { return standings[bookkeeping].route == mpi::Reason::served; }

inline bool serves_nonblocking_calls() {
  return standing_of(Function::iallreduce) == mpi::Reason::served;
}

/// What cannot be served because a profiler, or the MPI itself, gets calls that we must see.
FunctionBits hidden_functions();

/// For when MPI has started. Functions that were hidden once stay so.
void engage(FunctionBits hidden);

}  // namespace allfold::preload
