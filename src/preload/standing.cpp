#include "preload/standing.hpp"

#include <algorithm>
#include <cctype>
#include <string>

#include "abi/objects.hpp"
#include "preload/entry.hpp"

namespace allfold::preload {
namespace {

constexpr FunctionBits bits_from(Function first, Function last) {
  return (FunctionBits{2} << static_cast<int>(last)) - (FunctionBits{1} << static_cast<int>(first));
}

constexpr FunctionBits every_function = (FunctionBits{2} << bookkeeping) - 1;
constexpr FunctionBits blocking_reductions = bits_from(Function::allreduce, Function::exscan);
constexpr FunctionBits deferred_calls = bits_from(Function::iallreduce, Function::barrier_init);
constexpr FunctionBits window_calls_bits =
    bits_from(Function::accumulate, Function::rget_accumulate);

constinit std::atomic<FunctionBits> hidden_here{0};

/// "allreduce" for MPI_Allreduce_c, mpi_allreduce_f08ts_ and every other form.
std::string stem_of(std::string_view symbol) {
  std::string stem{symbol.substr(symbol.find('_') + 1)};
  for (char& letter : stem) letter = static_cast<char>(std::tolower(letter));
  for (const std::string_view suffix : {"_", "_large", "_f08ts", "_f08", "_c"}) {
    if (stem.ends_with(suffix)) stem.resize(stem.size() - suffix.size());
  }
  return stem;
}

/// The functions that go wrong if calls of `symbol` pass us by.
FunctionBits dependants_of(std::string_view symbol) {
  const std::string stem = stem_of(symbol);
  const auto starts_with_any = [&](std::initializer_list<std::string_view> starts) {
    return std::ranges::any_of(starts, [&](auto start) { return stem.starts_with(start); });
  };
  for (std::size_t row = 0; row < function_names.size(); ++row) {
    const FunctionBits own = FunctionBits{1} << row;
    if (stem == stem_of(function_names[row]))
      return (own & window_calls_bits) != 0 ? window_calls_bits : own;
  }
  if (starts_with_any({"win_", "put", "get", "rput", "rget"})) return window_calls_bits;
  if (starts_with_any({"wait", "test", "start", "request_"})) return deferred_calls;
  return every_function;
}

}  // namespace

/// The loader calls this before any other function, for each name that a profiler defines.
ALLFOLD_REPLACES void allfold_note_wrapper(const char* symbol) {
  const FunctionBits dependants = dependants_of(symbol);
  const FunctionBits news = dependants & ~hidden_here.fetch_or(dependants);
  if (start().reproducible && (news & (blocking_reductions | deferred_calls)) != 0) {
    fmt::print(stderr,
               "allfold: a profiler wraps {}, so some sums are left to the MPI, and "
               "ALLFOLD_REPRODUCIBLE does not hold for them\n",
               symbol);
  }
}

FunctionBits hidden_functions() {
#ifndef ALLFOLD_HAS_STATUS_OF_MANY
  // A later release of this MPI has more ways to see that a request is complete.
  if (mpi_abi::find_in_mpi("MPI_Request_get_status_any") != nullptr) hidden_here |= deferred_calls;
#endif
  return hidden_here;
}

void engage(FunctionBits hidden) {
  hidden |= hidden_here.fetch_or(hidden);
  FunctionBits disabled = start().disabled.to_ullong();
  // Accumulates are atomic only if all take one route.
  if ((disabled & window_calls_bits) != 0) disabled |= window_calls_bits;
  for (std::size_t row = 0; row < standings.size(); ++row) {
    standings[row].route = (disabled >> row & 1) != 0 ? mpi::Reason::switched_off
                           : (hidden >> row & 1) != 0 ? mpi::Reason::profiled
                                                      : mpi::Reason::served;
  }
}

}  // namespace allfold::preload
