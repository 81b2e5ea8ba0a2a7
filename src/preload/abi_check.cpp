#include "preload/abi_check.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>
#include <mpi.h>

#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

#include "mpi/library_name.hpp"
#include "mpi/mpich_rules.hpp"

namespace allfold::preload {
namespace {

/// Python loads its MPI privately, so the global scope does not show them all.
std::vector<std::string> loaded_mpi_libraries() {
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t /*size*/, void* found) {
        const std::string_view path{object->dlpi_name};
        if (path.substr(path.rfind('/') + 1).starts_with("libmpi")) {
          static_cast<std::vector<std::string>*>(found)->emplace_back(path);
        }
        return 0;
      },
      &paths);
  return paths;
}

std::unique_ptr<void, int (*)(void*)> open_loaded(const std::string& path) {
  return {dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD), dlclose};
}

}  // namespace

void* find_in_mpi(const char* symbol) {
  if (void* next = dlsym(RTLD_NEXT, symbol)) return next;
  for (const std::string& path : loaded_mpi_libraries()) {
    const auto library = open_loaded(path);
    if (void* found = library ? dlsym(library.get(), symbol) : nullptr) return found;
  }
  fmt::print(stderr, "allfold: the program calls {}, but its MPI does not have it\n", symbol);
  std::_Exit(EXIT_FAILURE);
}

void require_matching_mpi() {
  std::string ours = "another MPI";
  std::string foreign;
  for (const std::string& path : loaded_mpi_libraries()) {
    const auto library = open_loaded(path);
    void* get_version = library ? dlsym(library.get(), "PMPI_Get_library_version") : nullptr;
    if (get_version == nullptr) continue;
    const bool is_open_mpi = dlsym(library.get(), "ompi_mpi_comm_world") != nullptr;
    (is_open_mpi != mpi::is_mpich ? ours : foreign) =
        mpi::library_name(reinterpret_cast<mpi::GetLibraryVersion>(get_version));
  }
  if (foreign.empty()) return;
  fmt::print(stderr,
             "allfold: this program uses {0}, but this Allfold was built for {1}. Use an Allfold "
             "built for {0}.\n",
             foreign, ours);
  std::_Exit(EXIT_FAILURE);
}

}  // namespace allfold::preload
