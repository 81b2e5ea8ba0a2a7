#pragma once

#include "graph/task.hpp"
#include "kernels/simd.hpp"

namespace allfold::graph {

/// Kernels see this much of each row at a time: 64 floats or 32 doubles. For a rotation, the first
/// half holds real parts and the second their imaginary parts.
inline constexpr std::size_t tile_bytes = 256;

/// One tile of each row of a matrix, in the type that kernels compute in.
struct Rows {
  std::byte* base = nullptr;
  std::size_t stride = tile_bytes;

  std::byte* operator[](std::size_t row) const { return base + row * stride; }
};

/// Some consecutive nodes and their edges. `Rows` of these nodes start at the first of them.
struct NodeRun {
  Scalar type;
  LinkFormat format;
  std::size_t nodes;
  const std::uint64_t* starts;
  const std::uint64_t* links;
  const std::byte* weights;  ///< In the order of `links`.
  Rows relation;  ///< Its stride is also how much of each row to take: one or more tiles.
  bool streams;   ///< Whether results go past the cache. They are then aligned to 64 bytes.
};

struct ForwardRun : NodeRun {
  bool is_mean;
  Rows input;
  Rows out[slots];  ///< Of these nodes.
};

/// The nodes are columns. Each gradient is null unless it is wanted.
struct BackwardRun : NodeRun {
  Rows out[slots];
  Rows out_gradient[slots];
  Rows input;                  ///< Of these nodes.
  Rows input_gradient;         ///< Of these nodes.
  Rows relation_gradient;      ///< It is added to.
  std::byte* weight_gradient;  ///< It is added to, in the order of `links`.
};

/// For one element type, aggregate and message.
struct TileKernels {
  void (*forward)(const ForwardRun& run);
  void (*backward)(const BackwardRun& run);
  /// Both move `count` elements of each of `rows` rows, to or from the type of the kernels.
  void (*widen)(Rows from, Rows to, std::size_t rows, std::size_t count);
  void (*narrow)(Rows from, Rows to, std::size_t rows, std::size_t count);
  /// Adds whole tiles to others.
  void (*add)(const std::byte* from, std::byte* to, std::size_t size);
};

TileKernels tile_kernels(const Task& task, kernels::SimdTarget target);

}  // namespace allfold::graph
