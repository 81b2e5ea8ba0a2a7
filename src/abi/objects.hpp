#pragma once

#include <dlfcn.h>

#include "core/function_ref.hpp"

/// The shared objects of this process. Python loads its MPI privately, so the global scope does not
/// show all that they define. None of this needs the C++ runtime.
namespace allfold::mpi_abi {

/// An object that is already loaded, and stays so while this lives.
class Object {
 public:
  /// By path or by soname. It loads nothing.
  static Object named(const char* name);
  static Object at(const void* address);

  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;
  ~Object() {
    if (handle_ != nullptr) dlclose(handle_);
  }

  /// As this object or one that it needs defines the symbol; otherwise null.
  [[nodiscard]] void* find(const char* symbol) const {
    return handle_ != nullptr ? dlsym(handle_, symbol) : nullptr;
  }
  void keep_loaded() { handle_ = nullptr; }

 private:
  explicit Object(void* handle) : handle_{handle} {}

  void* handle_;
};

bool are_in_one_object(const void* first, const void* second);

/// Visits each library but the one that holds this code, in the order of loading, until `visit`
/// gives true.
void find_library(FunctionRef<bool(const Object&)> visit);

/// Whether an MPI defines `symbol` at `address`, and not a profiler or a library of stubs: only an
/// MPI also defines the name for profilers beside it.
bool is_defined_by_mpi(const char* symbol, const void* address);

/// The MPI's own definition, though others define the same name. Null if there is none.
void* find_in_mpi(const char* symbol);

}  // namespace allfold::mpi_abi
