#pragma once

#include <chrono>
#include <variant>

#include "core/function.hpp"
#include "mpi/arguments.hpp"

/// The time and the bytes of one call, for the report.
namespace allfold::preload {

/// The data of a local reduction or an accumulate.
struct PlainItems {
  mpi::Integer count;
  MPI_Datatype type;
};

/// Unchecked, so they are read only once the call has succeeded.
using CallArguments =
    std::variant<std::monostate, mpi::ReductionArguments, mpi::MoveArguments, PlainItems>;

struct CallCost {
  std::chrono::nanoseconds time;
  std::uint64_t bytes;
};

[[gnu::cold]] void begin_call(Function function, MPI_Comm comm, const CallArguments& arguments);

/// For this thread's latest `begin_call` of the function.
CallCost end_call(Function function, bool has_succeeded);

}  // namespace allfold::preload
