#include "abi/abis.hpp"

#include <cstdio>
#include <cstring>

#include "core/mpi_name.hpp"

namespace allfold::mpi_abi {
namespace {

#include "abis.inc"

constexpr const char* version_symbol = "PMPI_Get_library_version";

bool is_loaded_as(const char* soname, const Object& user) {
  return soname[0] != '\0' &&
         Object::named(soname).find(version_symbol) == user.find(version_symbol);
}

bool has_features_of(const Abi& abi, const Object& user) {
  for (std::size_t at = 0; at < features.size(); ++at) {
    const bool has = user.find(features[at]) != nullptr;
    if (has != abi.has[at] && !(has && at + 1 == features.size())) return false;
  }
  return true;
}

template <class... Arguments>
void append(Text& text, const char* format, Arguments... arguments) {
  const std::size_t used = std::strlen(text.data());
  std::snprintf(&text[used], text.size() - used, format, arguments...);
}

Part open_file(const Abi& abi, const char* folder, const char* suffix) {
  Part part{.abi = &abi};
  append(part.text, "%s/liballfold_%s%s.so", folder, abi.name, suffix);
  part.handle = dlopen(part.text.data(), RTLD_NOW | RTLD_LOCAL);
  if (part.handle == nullptr) {
    part.text = {};
    append(part.text, "cannot load Allfold's build for %s: %s", abi.title, dlerror());
  }
  return part;
}

}  // namespace

std::span<const Abi> built_abis() { return built; }

bool reaches_mpi(const Object& object) { return object.find(version_symbol) != nullptr; }

Text describe_mpi(const Object& user) {
  void* get_version = user.find(version_symbol);
  Dl_info place{};
  dladdr(get_version, &place);
  Text text{};
  append(text, "%s (%s)", mpi_name(reinterpret_cast<GetLibraryVersion>(get_version)).data(),
         place.dli_fname);
  return text;
}

Part open_part(const Object& user, const char* folder, const char* suffix) {
  Part part;
  for (const Abi& abi : built) {
    if (!has_features_of(abi, user)) continue;
    if (!is_loaded_as(abi.sonames[0], user) && is_loaded_as(abi.sonames[1], user))
      part = open_file(abi, folder, "_alias");
    // A part needs its MPI by soname. Unless the program's has that name, a second one would load.
    if (!is_loaded_as(abi.sonames[0], user)) continue;
    part = open_file(abi, folder, suffix);
    if (part.handle != nullptr) return part;
  }
  if (part.abi != nullptr && part.handle == nullptr) return part;
  part = {};
  append(part.text, "this program uses %s, but this Allfold was built for ",
         describe_mpi(user).data());
  for (const Abi& abi : built)
    append(part.text, "%s%s (%s)", &abi == built.data() ? "" : ", ", abi.title, abi.sonames[0]);
  append(part.text, "%s. Use an Allfold built for the program's MPI.",
         built.empty() ? "no MPI" : "");
  return part;
}

}  // namespace allfold::mpi_abi
