#pragma once

#include <optional>

#include "rma/window_state.hpp"

namespace allfold::mpi::rma {

/// The MPI's own window for a `Creation`. It may have another flavour than was asked for.
struct NativeWindow {
  MPI_Win handle = MPI_WIN_NULL;
  void* base = nullptr;       ///< Of this rank's memory.
  MPI_Aint misplacement = 0;  ///< As in `WindowState`.
  bool is_shared = false;     ///< Every rank can map all the memory.
  bool stands_in = false;     ///< It has none of the memory, and can have none attached.

  /// Collective, for the flavours that allocate. For `Flavor::allocate` there is no window, on any
  /// rank, unless it is shared. `mpi_shares` is found out if it is not known yet.
  static NativeWindow allocate_shared(const Creation& creation, std::optional<bool>& mpi_shares);
  /// Collective, for any flavour but `allocate_shared`.
  static NativeWindow make(const Creation& creation);

  /// Where this process has the memory of `rank`, in a shared window.
  [[nodiscard]] void* shared_base(const Creation& creation, int rank) const;
};

}  // namespace allfold::mpi::rma
