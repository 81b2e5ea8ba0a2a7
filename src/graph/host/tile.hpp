#pragma once

#include <array>

#include "graph/host/tile_kernels.hpp"

namespace allfold::graph {

/// 16-bit floats are computed as float.
std::size_t lane_size_of(Scalar type);

/// No tile reaches across heads.
std::size_t tiles_of_head(const Task& task, const TileKernels& kernels);

/// Which features of a task's matrices make up one tile, and how they get into and out of it.
class Tile {
 public:
  /// A `count` above 1 makes a band of adjacent tiles, each of which must be direct.
  Tile(const Task& task, const TileKernels& kernels, std::size_t index, std::size_t count = 1);

  /// Of one row, as kernels see it, in bytes.
  [[nodiscard]] std::size_t size() const { return size_; }

  [[nodiscard]] std::size_t head() const { return head_; }

  /// Whether kernels can use the features where they lie.
  [[nodiscard]] bool is_direct() const { return is_direct_; }
  [[nodiscard]] Rows in_place(const std::byte* matrix, std::size_t first_row) const;

  /// Both convert `rows` rows. Lanes that stand for no feature become 0.
  void pack(const std::byte* matrix, std::size_t first_row, std::size_t rows, Rows to) const;
  void unpack(Rows from, std::size_t rows, std::byte* matrix, std::size_t first_row) const;

 private:
  struct Stretch {
    std::size_t feature;
    std::uint32_t lane;
    std::uint32_t length;
  };

  void append(std::size_t feature, std::size_t lane, std::size_t length);
  [[nodiscard]] Rows features(const Stretch& stretch, const std::byte* matrix,
                              std::size_t first_row) const;

  const TileKernels& kernels_;
  std::size_t size_;
  std::size_t head_;
  std::size_t element_size_;
  std::size_t lane_size_;
  std::size_t row_size_;
  std::array<Stretch, widest_tile / sizeof(float)> stretches_;
  std::size_t stretch_count_ = 0;
  bool is_full_;
  bool is_direct_;
};

}  // namespace allfold::graph
