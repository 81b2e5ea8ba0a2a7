#include "preload/loader/adapters.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "core/mpi_name.hpp"

namespace allfold::preload {
namespace {

constexpr const char* version_symbol = "PMPI_Get_library_version";

/// Releases that share a soname differ in these, and so in what an adapter must replace. Version
/// numbers do not tell: Open MPI 4 and 5 both report MPI 3.1.
constexpr std::array features{"ompi_mpi_comm_world", "PMPI_Allreduce_c", "PMPI_Allreduce_init",
                              "PMPI_Session_init"};

struct Adapter {
  const char* file;
  const char* version_text;
  const char* soname;
  std::array<bool, features.size()> has;
};

constexpr std::array adapters{
#include "adapters.inc"
};

/// The adapter needs its MPI by soname. Unless the program's has that name, a second one would
/// load.
bool suits(const Adapter& adapter, const Object& user) {
  const auto has = [&](const char* feature) { return user.find(feature) != nullptr; };
  return Object::named(adapter.soname).find(version_symbol) == user.find(version_symbol) &&
         std::ranges::equal(adapter.has, features, {}, {}, has);
}

[[noreturn]] void refuse(const Object& user) {
  void* get_version = user.find(version_symbol);
  const MpiName theirs = mpi_name(reinterpret_cast<GetLibraryVersion>(get_version));
  Dl_info place{};
  dladdr(get_version, &place);
  std::fprintf(stderr,
               "allfold: this program uses %s (%s), but this Allfold was built for %s (%s). Use an "
               "Allfold built for the program's MPI.\n",
               theirs.data(), place.dli_fname, mpi_name(adapters[0].version_text).data(),
               adapters[0].soname);
  std::_Exit(EXIT_FAILURE);
}

}  // namespace

bool reaches_mpi(const Object& object) { return object.find(version_symbol) != nullptr; }

void* load_adapter(const Object& user) {
  const auto* adapter =
      std::ranges::find_if(adapters, [&](const Adapter& one) { return suits(one, user); });
  if (adapter == adapters.end()) refuse(user);

  // Our own name may be relative to a folder that the program has left. Our origin is not.
  Dl_info place{};
  void* self = nullptr;
  std::array<char, 2 * PATH_MAX> path{};
  dladdr1(&adapters, &place, &self, RTLD_DL_LINKMAP);
  dlinfo(self, RTLD_DI_ORIGIN, path.data());
  std::snprintf(path.data() + std::strlen(path.data()), PATH_MAX, "/%s", adapter->file);
  if (void* handle = dlopen(path.data(), RTLD_NOW | RTLD_LOCAL)) return handle;
  std::fprintf(stderr, "allfold: cannot load the adapter for this program's MPI: %s\n", dlerror());
  std::_Exit(EXIT_FAILURE);
}

}  // namespace allfold::preload
