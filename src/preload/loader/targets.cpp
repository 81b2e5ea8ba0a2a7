// Decides where a replaced function goes: to the adapter if it would have reached a real MPI, and
// otherwise where it would have gone without us. Threads may race, as all reach the same answer.
#include <link.h>

#include <cstdio>
#include <cstdlib>

#include "preload/loader/adapters.hpp"
#include "preload/loader/trampolines.hpp"

namespace allfold::preload {
namespace {

using mpi_abi::are_in_one_object;
using mpi_abi::find_in_mpi;
using mpi_abi::find_library;
using mpi_abi::is_defined_by_mpi;
using mpi_abi::Object;

/// Without a definition in the global scope, each library may have its own: one Python module may
/// use a real MPI, and another stubs.
struct CallSite {
  const void* caller;
  void* target;
  const CallSite* next;
};

constinit std::array<std::atomic<const CallSite*>, symbols.size()> call_sites{};
constinit std::array<std::atomic<bool>, symbols.size()> is_wrapped{};
constinit std::atomic<bool> knows_wrappers{false};

bool is_ours(const void* address) { return are_in_one_object(address, &call_sites); }

/// A program that takes a function's address may hold a jump to it under the same name.
bool is_only_a_reference(const void* address) {
  Dl_info place{};
  void* entry = nullptr;
  return dladdr1(address, &place, &entry, RTLD_DL_SYMENT) != 0 && entry != nullptr &&
         static_cast<const ElfW(Sym)*>(entry)->st_shndx == SHN_UNDEF;
}

/// Tells the adapter which functions a profiler defines, wherever it stands in the search order.
void find_wrappers(void (*tell)(const char* symbol)) {
  std::array<const void*, symbols.size()> last_seen{};
  const auto look_in = [&](const auto& find) {
    for (std::size_t index = 0; index < symbols.size(); ++index) {
      const void* address = find(symbols[index]);
      if (address == nullptr || std::exchange(last_seen[index], address) == address ||
          is_ours(address) || is_defined_by_mpi(symbols[index], address) ||
          is_only_a_reference(address)) {
        continue;
      }
      is_wrapped[index] = true;
      tell(symbols[index]);
    }
  };
  for (void* scope : {RTLD_DEFAULT, RTLD_NEXT})
    look_in([&](const char* symbol) { return dlsym(scope, symbol); });
  find_library([&](const Object& library) {
    const bool is_adapter = library.find("allfold_note_wrapper") != nullptr;
    if (reaches_mpi(library) && !is_adapter)
      look_in([&](const char* symbol) { return library.find(symbol); });
    return false;
  });
}

/// A loader for another ABI lacks some names, and calls to those pass the adapter by, as a
/// profiler's do.
void find_unexported(void* adapter, void (*tell)(const char* symbol)) {
  const Object self = Object::at(&call_sites);
  for (const char* symbol : symbols) {
    if (self.find(symbol) == nullptr &&
        are_in_one_object(dlsym(adapter, symbol), reinterpret_cast<void*>(tell)))
      tell(symbol);
  }
}

void* target_for(std::size_t index, void* native) {
  Object provider = Object::at(native);
  void* target = nullptr;
  if (reaches_mpi(provider)) {
    void* adapter = load_adapter(provider);
    void* note_wrapper = dlsym(adapter, "allfold_note_wrapper");
    if (!knows_wrappers) {
      find_wrappers(reinterpret_cast<void (*)(const char*)>(note_wrapper));
      find_unexported(adapter, reinterpret_cast<void (*)(const char*)>(note_wrapper));
    }
    knows_wrappers = true;
    target = is_wrapped[index] ? nullptr : dlsym(adapter, symbols[index]);
    if (!are_in_one_object(target, note_wrapper)) target = nullptr;
  }
  provider.keep_loaded();
  return target != nullptr ? target : native;
}

/// The caller's own libraries come first. After a tail call or through ctypes, it has none.
void* find_for(const void* caller, const char* symbol) {
  Object user = Object::at(caller);
  void* found = user.find(symbol);
  user.keep_loaded();
  if (found != nullptr && !is_ours(found)) return found;
  if (void* own = find_in_mpi(symbol)) return own;
  find_library([&](const Object& library) { return (found = library.find(symbol)) != nullptr; });
  if (found != nullptr) return found;
  std::fprintf(stderr, "allfold: the program calls %s, but none of its libraries has it\n", symbol);
  std::_Exit(EXIT_FAILURE);
}

[[gnu::noinline]] void* find_new_target(std::size_t index, const void* caller) {
  if (void* next = dlsym(RTLD_NEXT, symbols[index]))
    return allfold_targets[index] = target_for(index, next);
  void* target = target_for(index, find_for(caller, symbols[index]));
  if (auto* site = static_cast<CallSite*>(std::malloc(sizeof(CallSite)))) {
    *site = {caller, target, call_sites[index]};
    while (!call_sites[index].compare_exchange_weak(site->next, site)) continue;
  }
  return target;
}

}  // namespace

[[gnu::used]] void* allfold_find_target(std::size_t symbol, const void* caller) {
  for (const CallSite* site = call_sites[symbol]; site != nullptr; site = site->next) {
    if (site->caller == caller) return site->target;
  }
  return find_new_target(symbol, caller);
}

}  // namespace allfold::preload
