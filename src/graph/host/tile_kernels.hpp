#pragma once

#include "graph/host/words.hpp"
#include "graph/task.hpp"
#include "kernels/simd.hpp"

namespace allfold::graph {

/// Kernels see up to this much of each row at a time: 64 floats or 32 doubles. For a rotation, the
/// first half of a tile holds real parts and the second their imaginary parts.
inline constexpr std::size_t widest_tile = 256;

/// One tile of each row of a matrix, in the type that kernels compute in.
struct Rows {
  std::byte* base = nullptr;
  std::size_t stride = 0;

  std::byte* operator[](std::size_t row) const { return base + row * stride; }
};

/// Some consecutive nodes and their edges. `Rows` of these nodes start at the first of them.
struct NodeRun {
  const Task* task;
  LinkFormat format;
  std::size_t nodes;
  const std::uint64_t* starts;
  WordReader links;
  const std::byte* weights;   ///< In the order of `links`.
  std::uint64_t weight_mask;  ///< For an edge's place. It is 0 if the first weight serves all.
  Rows relation;
  std::size_t size;  ///< How much of each row to take: one or more tiles.
  bool streams;      ///< Whether results go past the cache. They are then aligned to 64 bytes.
};

struct ForwardRun : NodeRun {
  Rows input;
  Rows out[slots];  ///< Of these nodes, as are the next two, which are for shares.
  Rows extreme;
  Rows gradient;
};

/// The nodes are columns. Each gradient is null unless it is wanted.
struct BackwardRun : NodeRun {
  Rows out[slots];
  Rows out_gradient[slots];
  Rows input;                  ///< Of these nodes. Null if nothing depends on it.
  Rows input_gradient;         ///< Of these nodes.
  Rows relation_gradient;      ///< It is added to.
  std::byte* weight_gradient;  ///< It is added to, in the order of `links`.
};

/// For one element type, aggregate and message.
struct TileKernels {
  std::size_t tile_bytes;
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
