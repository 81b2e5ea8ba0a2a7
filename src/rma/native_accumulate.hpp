#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "rma/host_copy.hpp"
#include "rma/update.hpp"
#include "rma/window_state.hpp"

namespace allfold::mpi::rma {

/// A bit for each `Scalar` on which every op of the MPI is right.
std::uint32_t scalars_that_mpi_gets_right(MPI_Win window);

/// Open MPI 5 misplaces the results of some types with holes.
bool mpi_misplaces_result(const Update& update);

/// Makes the MPI's own call for buffers that it cannot be given as they are: C++ types, counts past
/// its limit, GPU memory, and results that it would misplace.
class NativeAccumulate {
 public:
  struct Place {
    MPI_Win window;
    MPI_Aint displacement;
    std::int64_t unit;
  };

  /// Gives whether it made copies, which are then held until `finish`.
  bool forward(const AccumulateCall& access, const Update& update, const Place& place);

  /// For when the calls to `rank`, or to all, are complete here. It delivers their results.
  void finish(std::optional<int> rank = {});

 private:
  struct Held {
    int rank;
    std::unique_ptr<HostCopy> copy;
    Buffer buffer;
    Layout layout;  ///< The user may free the type meanwhile.
    bool is_result;
  };

  void call_mpi(const AccumulateCall& access, const Update& update, const Place& place);
  std::byte* as_host_array(const Update& update, const Buffer& buffer, Count count, bool is_result);

  std::vector<Held> held_;
};

}  // namespace allfold::mpi::rma
