#include "graph/host/tile.hpp"

#include <algorithm>
#include <cstring>

#include "core/divide.hpp"
#include "core/element.hpp"
#include "core/floats.hpp"
#include "graph/host/real.hpp"

namespace allfold::graph {

std::size_t lane_size_of(Scalar type) {
  return with_float(type, []<class T>(T /*zero*/) { return sizeof(RealOf<T>); });
}

std::size_t tiles_of_head(const Task& task, const TileKernels& kernels) {
  return divide_up(task.width / task.heads, kernels.tile_bytes / lane_size_of(task.type));
}

Tile::Tile(const Task& task, const TileKernels& kernels, std::size_t index, std::size_t count)
    : kernels_{kernels},
      size_{count * kernels.tile_bytes},
      head_{index / tiles_of_head(task, kernels)},
      element_size_{size_of(Element{task.type}).value()},
      lane_size_{lane_size_of(task.type)},
      row_size_{task.width * element_size_} {
  const std::size_t lanes = size_ / lane_size_;
  const std::size_t head_width = task.width / task.heads;
  const std::size_t in_head =
      index % tiles_of_head(task, kernels) * (kernels.tile_bytes / lane_size_);
  const std::size_t first = head_ * head_width + in_head;
  const std::size_t used = std::min(lanes, head_width - in_head);
  if (task.mul == Mul::rotate && count == 1) {
    const std::size_t half = task.rotation_width / 2;
    for (std::size_t lane = 0; lane < used / 2;) {
      const std::size_t number = first / 2 + lane;
      const std::size_t feature = number / half * task.rotation_width + number % half;
      const std::size_t length = std::min(used / 2 - lane, half - number % half);
      append(feature, lane, length);
      append(feature + half, lanes / 2 + lane, length);
      lane += length;
    }
  } else {
    append(first, 0, used);
  }
  is_full_ = used == lanes;
  is_direct_ = stretches_[0].length == lanes && element_size_ == lane_size_;
}

void Tile::append(std::size_t feature, std::size_t lane, std::size_t length) {
  if (stretch_count_ != 0) {
    Stretch& last = stretches_[stretch_count_ - 1];
    if (last.feature + last.length == feature && last.lane + last.length == lane) {
      last.length += narrow<std::uint32_t>(length);
      return;
    }
  }
  stretches_.at(stretch_count_++) = {feature, narrow<std::uint32_t>(lane),
                                     narrow<std::uint32_t>(length)};
}

Rows Tile::features(const Stretch& stretch, const std::byte* matrix, std::size_t first_row) const {
  if (matrix == nullptr) return {};
  return {const_cast<std::byte*>(matrix) + first_row * row_size_ + stretch.feature * element_size_,
          row_size_};
}

Rows Tile::in_place(const std::byte* matrix, std::size_t first_row) const {
  return features(stretches_[0], matrix, first_row);
}

void Tile::pack(const std::byte* matrix, std::size_t first_row, std::size_t rows, Rows to) const {
  if (rows == 0) return;
  if (!is_full_) std::memset(to.base, 0, rows * size_);
  for (const Stretch& stretch : std::span{stretches_}.first(stretch_count_)) {
    kernels_.widen(features(stretch, matrix, first_row),
                   {to.base + stretch.lane * lane_size_, to.stride}, rows, stretch.length);
  }
}

void Tile::unpack(Rows from, std::size_t rows, std::byte* matrix, std::size_t first_row) const {
  for (const Stretch& stretch : std::span{stretches_}.first(stretch_count_)) {
    kernels_.narrow({from.base + stretch.lane * lane_size_, from.stride},
                    features(stretch, matrix, first_row), rows, stretch.length);
  }
}

}  // namespace allfold::graph
