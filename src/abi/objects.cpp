#include "abi/objects.hpp"

#include <link.h>

#include <array>
#include <climits>
#include <cstdint>
#include <cstdio>

namespace allfold::mpi_abi {
namespace {

using Path = std::array<char, PATH_MAX>;

bool holds(const dl_phdr_info& object, const void* address) {
  const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(address) - object.dlpi_addr;
  for (int index = 0; index < object.dlpi_phnum; ++index) {
    const auto& segment = object.dlpi_phdr[index];
    if (segment.p_type == PT_LOAD && offset - segment.p_vaddr < segment.p_memsz) return true;
  }
  return false;
}

/// `matches` runs under a lock of the dynamic linker, and must not open an object.
bool any_object(FunctionRef<bool(const dl_phdr_info&)> matches) {
  const auto ask = [](dl_phdr_info* object, std::size_t /*size*/, void* function) {
    return (*static_cast<decltype(matches)*>(function))(*object) ? 1 : 0;
  };
  return dl_iterate_phdr(ask, &matches) != 0;
}

bool find_path(Path& path, FunctionRef<bool(const dl_phdr_info&)> matches) {
  return any_object([&](const dl_phdr_info& object) {
    return matches(object) && std::snprintf(path.data(), path.size(), "%s", object.dlpi_name) >= 0;
  });
}

}  // namespace

Object Object::named(const char* name) { return Object{dlopen(name, RTLD_LAZY | RTLD_NOLOAD)}; }

// The program's own name is empty, which stands for the global scope.
Object Object::at(const void* address) {
  Path path;
  if (!find_path(path, [&](const dl_phdr_info& object) { return holds(object, address); }))
    return Object{nullptr};
  return named(path[0] != '\0' ? path.data() : nullptr);
}

bool are_in_one_object(const void* first, const void* second) {
  return any_object(
      [&](const dl_phdr_info& object) { return holds(object, first) && holds(object, second); });
}

void find_library(FunctionRef<bool(const Object&)> visit) {
  const auto* self = reinterpret_cast<const void*>(&find_library);
  Path path;
  for (int wanted = 0;; ++wanted) {
    int index = 0;
    const auto is_next = [&](const dl_phdr_info& object) {
      return object.dlpi_name[0] != '\0' && !holds(object, self) && index++ == wanted;
    };
    if (!find_path(path, is_next) || visit(Object::named(path.data()))) return;
  }
}

bool is_defined_by_mpi(const char* symbol, const void* address) {
  const Object object = Object::at(address);
  std::array<char, 128> twin;
  std::snprintf(twin.data(), twin.size(), "%c%s", symbol[0] == 'M' ? 'P' : 'p', symbol);
  if (are_in_one_object(address, object.find(twin.data()))) return true;
  std::snprintf(twin.data(), twin.size(), "pmpir%s", symbol + 3);  // MPICH's mpi_f08
  return are_in_one_object(address, object.find(twin.data()));
}

void* find_in_mpi(const char* symbol) {
  void* found = nullptr;
  find_library([&](const Object& library) {
    void* address = library.find(symbol);
    if (address != nullptr && is_defined_by_mpi(symbol, address)) found = address;
    return found != nullptr;
  });
  return found;
}

}  // namespace allfold::mpi_abi
