#pragma once

#include <mpi.h>

#include <utility>

#include "core/sizes.hpp"

namespace allfold::mpi {

/// A derived datatype of our own. While it lives, so do the types that it is made of.
class OwnedType {
 public:
  static OwnedType contiguous(int count, MPI_Datatype type);
  /// A committed type of `size` bytes in a row, which may be more than an `int` holds.
  static OwnedType of_bytes(Bytes size);

  OwnedType() = default;
  OwnedType(OwnedType&& other) noexcept
      : handle_{std::exchange(other.handle_, MPI_DATATYPE_NULL)} {}
  OwnedType& operator=(OwnedType&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~OwnedType() {
    if (handle_ != MPI_DATATYPE_NULL) PMPI_Type_free(&handle_);
  }

  [[nodiscard]] MPI_Datatype handle() const { return handle_; }

 private:
  MPI_Datatype handle_ = MPI_DATATYPE_NULL;
};

}  // namespace allfold::mpi
