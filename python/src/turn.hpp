#pragma once

#include <cstdint>

#include "allfold/communicator.hpp"
#include "array.hpp"

namespace allfold::python {

/// An MPI_Comm, as mpi4py gives it.
using Handle = std::uintptr_t;

/// One thread's use of a communicator, for one collective. It refuses what would abort in MPI.
class Turn {
 public:
  explicit Turn(Handle handle);
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn();

  [[nodiscard]] const Communicator& comm() const { return comm_; }

  /// Makes the call without the GIL, and commits the array that it wrote.
  void run(const Array& written, const auto& call, const auto&... arguments) const {
    {
      const nanobind::gil_scoped_release unlocked;
      call(comm_, arguments...);
    }
    written.commit();
  }

 private:
  Communicator comm_;
};

/// Adds what Python needs to tell whether mpi4py uses the MPI of this build.
void bind_library(nanobind::module_& module);

}  // namespace allfold::python
