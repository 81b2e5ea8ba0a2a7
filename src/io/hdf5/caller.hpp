#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "io/hdf5/parameters.hpp"

namespace allfold::io::hdf5 {

/// HDF5's `hid_t`.
using Id = std::int64_t;

/// The HDF5 that has called the filter. A process may hold several, as h5py's and netCDF4's wheels
/// each bring their own, and an id means something only to the one that made it.
class Caller {
 public:
  explicit Caller(const void* return_address) noexcept;

  struct Filter {
    unsigned id = 0;
    unsigned flags = 0;
    std::vector<unsigned> parameters;
  };

  /// `creation` is a dataset's creation property list.
  [[nodiscard]] Filter first_filter(Id creation) const;
  void modify_filter(Id creation, const Filter& filter) const;
  /// Throws unless `type` is one of the codec's floats.
  [[nodiscard]] ChunkFormat chunk_format(Id creation, Id type) const;
  /// Puts `message` on the error stack.
  void report(const char* message) const noexcept;

 private:
  template <class Result = int, class... Arguments>
  Result call(const char* name, Arguments... arguments) const;
  [[nodiscard]] Id constant(const char* name) const noexcept;
  [[nodiscard]] Scalar scalar_of(Id type) const;
  [[nodiscard]] std::optional<double> fill_of(Id creation, Id type) const;

  /// Null, which is `RTLD_DEFAULT`, if HDF5 is a part of the program itself.
  std::unique_ptr<void, int (*)(void*)> library_;
};

}  // namespace allfold::io::hdf5
