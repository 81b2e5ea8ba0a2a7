#include "io/tiles.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

namespace allfold::io {
namespace {

std::vector<std::size_t> axes_fastest_first(const Shape& shape, Order order) {
  std::vector<std::size_t> axes(shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  if (order == Order::c) std::ranges::reverse(axes);
  return axes;
}

/// Lengthens the tile along its fastest axes, by whole multiples, to at most `most_cells` in all.
void grow(Shape& tile, const Shape& shape, Order order, std::size_t most_cells, const Shape& unit) {
  for (const std::size_t axis : axes_fastest_first(shape, order)) {
    const std::size_t across = cell_count(tile).value() / tile[axis];
    const std::size_t room = most_cells / across;
    tile[axis] = room >= shape[axis] ? shape[axis] : std::max(tile[axis], room - room % unit[axis]);
    if (tile[axis] < shape[axis]) return;
  }
}

struct Loop {
  std::size_t length;
  Bytes stride;
};

/// Calls `visit` with each position of nested loops, of which the first is the innermost.
void walk(std::span<const Loop> loops, Bytes start, FunctionRef<void(Bytes)> visit) {
  if (loops.empty()) return visit(start);
  for (std::size_t step = 0; step < loops.back().length; ++step) {
    walk(loops.first(loops.size() - 1), start + loops.back().stride.times(step), visit);
  }
}

/// Transposes a matrix a few columns at a time, so that each cache line is fetched once.
template <std::size_t Size>
void transpose(const std::byte* from, Loop rows, std::byte* to, Loop columns) {
  constexpr std::size_t block = 8;
  for (std::size_t first = 0; first < columns.length; first += block) {
    const std::size_t end = std::min(first + block, columns.length);
    for (std::size_t row = 0; row < rows.length; ++row) {
      for (std::size_t column = first; column < end; ++column) {
        std::memcpy(to + column * columns.stride.value() + row * Size,
                    from + row * rows.stride.value() + column * Size, Size);
      }
    }
  }
}

auto transposer_for(Bytes cell) {
  constexpr std::array by_size{transpose<1>, transpose<2>,  transpose<4>,
                               transpose<8>, transpose<16>, transpose<32>};
  return by_size.at(std::countr_zero(cell.value()));
}

}  // namespace

Tiling::Tiling(Shape shape, Orders orders, Count most_cells, const Shape& chunk)
    : shape_{std::move(shape)},
      tile_(shape_.size(), 1),
      axes_{axes_fastest_first(shape_, orders.c ? Order::c : Order::fortran)} {
  if (cell_count(shape_).is_zero()) return;
  const std::size_t most = most_cells.value();
  for (std::size_t axis = 0; axis < chunk.size(); ++axis)
    tile_[axis] = std::clamp<std::size_t>(chunk[axis], 1, shape_[axis]);
  const Shape unit = tile_;
  if (orders.c && orders.fortran) {
    grow(tile_, shape_, Order::c, static_cast<std::size_t>(std::sqrt(most)), unit);
  }
  if (orders.fortran) grow(tile_, shape_, Order::fortran, most, unit);
  if (orders.c) grow(tile_, shape_, Order::c, most, unit);
  count_tiles();
}

Tiling::Tiling(Shape shape, Shape tile, Order order)
    : shape_{std::move(shape)}, tile_{std::move(tile)}, axes_{axes_fastest_first(shape_, order)} {
  if (!cell_count(shape_).is_zero()) count_tiles();
}

void Tiling::count_tiles() {
  size_ = 1;
  for (const std::size_t axis : axes_) size_ *= tiles_along(axis);
}

std::size_t Tiling::tiles_along(std::size_t axis) const {
  return (shape_[axis] - 1) / tile_[axis] + 1;
}

Box Tiling::operator[](std::size_t number) const {
  Box box{Shape(shape_.size()), tile_};
  for (const std::size_t axis : axes_) {
    box.start[axis] = number % tiles_along(axis) * tile_[axis];
    box.shape[axis] = std::min(tile_[axis], shape_[axis] - box.start[axis]);
    number /= tiles_along(axis);
  }
  return box;
}

void for_each_run(const ArrayInfo& array, const Box& box,
                  FunctionRef<void(Bytes, Bytes, Bytes)> visit) {
  if (cell_count(box.shape).is_zero()) return;
  std::vector<Loop> loops;
  Bytes start;
  Bytes stride = cell_size(array.type);
  Bytes run = stride;
  for (const std::size_t axis : axes_fastest_first(array.shape, array.order)) {
    start += stride.times(box.start[axis]);
    if (run == stride) {
      run = run.times(box.shape[axis]);
    } else {
      loops.push_back({box.shape[axis], stride});
    }
    stride = stride.times(array.shape[axis]);
  }
  Bytes done;
  walk(loops, start, [&](Bytes position) {
    visit(position, done, run);
    done += run;
  });
}

void switch_order(const ArrayInfo& array, std::span<const std::byte> from,
                  std::span<std::byte> to) {
  const Bytes cell = cell_size(array.type);
  const Bytes total = data_size(array);
  if (total.is_zero()) return;
  // Each axis, fastest in `from` first, with its stride on either side.
  std::vector<Loop> source;
  std::vector<Loop> target;
  Count before{1};
  for (const std::size_t axis : axes_fastest_first(array.shape, array.order)) {
    const std::size_t length = array.shape[axis];
    if (length == 1) continue;
    source.push_back({length, before * cell});
    before = before.times(length);
    target.push_back({length, Bytes{total.value() / before.value()}});
  }
  if (source.size() < 2) {
    std::ranges::copy(from, to.begin());
    return;
  }

  // The outer two axes form matrices, and the axes between them count those.
  std::vector<Bytes> starts;
  walk(std::span{target}.subspan(1, target.size() - 2), Bytes{0},
       [&](Bytes at) { starts.push_back(at); });
  const auto transpose_matrix = transposer_for(cell);
  for (std::size_t matrix = 0; matrix < starts.size(); ++matrix) {
    transpose_matrix(&from[source[1].stride.times(matrix).value()], source.back(),
                     &to[starts[matrix].value()], target.front());
  }
}

}  // namespace allfold::io
