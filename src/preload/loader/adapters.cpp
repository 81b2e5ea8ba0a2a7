#include "preload/loader/adapters.hpp"

#include <climits>
#include <cstdio>
#include <cstdlib>

namespace allfold::preload {

void* load_adapter(const mpi_abi::Object& user) {
  // Our own name may be relative to a folder that the program has left. Our origin is not.
  Dl_info place{};
  void* self = nullptr;
  std::array<char, PATH_MAX> folder{};
  dladdr1(reinterpret_cast<void*>(load_adapter), &place, &self, RTLD_DL_LINKMAP);
  dlinfo(self, RTLD_DI_ORIGIN, folder.data());
  const mpi_abi::Part adapter = open_part(user, folder.data(), "");
  if (adapter.handle != nullptr) return adapter.handle;
  std::fprintf(stderr, "allfold: %s\n", adapter.text.data());
  std::_Exit(EXIT_FAILURE);
}

}  // namespace allfold::preload
