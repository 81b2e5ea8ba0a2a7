#include "preload/fortran_arguments.hpp"

#include <cstdlib>

#include "abi/objects.hpp"
#include "core/error.hpp"

namespace allfold::preload::fortran {

Constant::Constant(const char* symbol) {
  const auto add = [&](const void* address) {
    if (address != nullptr && !is_at(address)) addresses_.push_back(address);
    return false;
  };
  add(dlsym(RTLD_DEFAULT, symbol));
  mpi_abi::find_library([&](const mpi_abi::Object& library) { return add(library.find(symbol)); });
}

void* original_routine(const char* symbol) {
  if (void* routine = mpi_abi::find_in_mpi(symbol)) return routine;
  fmt::print(stderr, "allfold: the program calls {}, but its MPI does not have it\n", symbol);
  std::_Exit(EXIT_FAILURE);
}

}  // namespace allfold::preload::fortran
