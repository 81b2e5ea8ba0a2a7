#pragma once

#include <array>
#include <atomic>

/// The names that the preloaded library exports. Each only jumps, so it needs no signature, and
/// suits every MPI's ABI and every library of stubs.
namespace allfold::preload {

inline constexpr auto symbols = std::to_array<const char*>({
#define ALLFOLD_EXPORTED(index, name) #name,
#include "symbols.inc"
#undef ALLFOLD_EXPORTED
});

extern "C" {
/// Where each symbol jumps. While that is null, each call asks `allfold_find_target`.
extern std::array<std::atomic<void*>, symbols.size()> allfold_targets;
void* allfold_find_target(std::size_t symbol, const void* caller);
}

}  // namespace allfold::preload
