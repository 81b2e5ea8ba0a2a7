#pragma once

#include "core/function_ref.hpp"
#include "io/netcdf/structure_copy.hpp"
#include "io/tiles.hpp"

namespace allfold::io::netcdf {

/// Cuts a variable into chunks of a few MiB that are made of whole chunks of its own, so that each
/// of those is read once.
class ChunkWalk {
 public:
  explicit ChunkWalk(Variable variable);

  [[nodiscard]] Variable variable() const { return variable_; }
  [[nodiscard]] const Shape& chunk() const { return chunk_; }
  [[nodiscard]] std::size_t size() const { return tiles().size(); }
  /// Calls `visit` with each chunk and its stored values.
  void read(FunctionRef<void(const Box&, std::span<const std::byte>)> visit) const;

 private:
  [[nodiscard]] Tiling tiles() const { return {shape_, chunk_, Order::c}; }
  void set_cache(Bytes size) const;

  Variable variable_;
  Shape shape_;
  Shape chunk_;
  Bytes own_chunk_size_;  ///< 0 if the variable is not stored in chunks.
};

}  // namespace allfold::io::netcdf
