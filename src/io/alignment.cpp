#include "io/alignment.hpp"

#include "io/cell_types.hpp"

namespace allfold::io {
namespace {

struct Stride {
  std::size_t length;
  std::ptrdiff_t cells;
};

/// Gives the end of what it wrote.
template <class T>
T* gather(const T* from, std::span<const Stride> strides, T* to) {
  const auto [length, stride] = strides.front();
  for (std::ptrdiff_t step = 0; step < static_cast<std::ptrdiff_t>(length); ++step) {
    if (strides.size() == 1) {
      *to++ = from[step * stride];
    } else {
      to = gather(from + step * stride, strides.subspan(1), to);
    }
  }
  return to;
}

}  // namespace

Alignment::Alignment(std::vector<Axis> axes) {
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    if (axes[axis].source == axis && !axes[axis].is_reversed) continue;
    axes_ = std::move(axes);
    return;
  }
}

Shape Alignment::aligned(const Shape& shape) const {
  Shape result = shape;
  for (std::size_t axis = 0; axis < axes_.size(); ++axis)
    result[axis] = shape.at(axes_[axis].source);
  return result;
}

Box Alignment::source_of(const Box& box, const Shape& shape) const {
  Box result = box;
  for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
    const auto [source, is_reversed] = axes_[axis];
    result.shape[source] = box.shape[axis];
    result.start[source] =
        is_reversed ? shape[source] - box.start[axis] - box.shape[axis] : box.start[axis];
  }
  return result;
}

void Alignment::rearrange(const Shape& shape, Cells& cells, Cells& spare) const {
  if (is_identity() || cells.count().is_zero()) return;
  std::vector<Stride> strides;
  std::size_t first = 0;
  for (const auto [source, is_reversed] : axes_) {
    std::size_t stride = 1;
    for (std::size_t faster = source + 1; faster < shape.size(); ++faster) stride *= shape[faster];
    if (is_reversed) first += (shape[source] - 1) * stride;
    strides.push_back({shape[source], narrow<std::ptrdiff_t>(stride) * (is_reversed ? -1 : 1)});
  }
  spare.reset(cells.type(), cells.count());
  visit_cell_type(cells.type(), [&]<class T>(T) {
    gather<T>(cells.as<T>().data() + first, strides, spare.as<T>().data());
  });
  std::swap(cells, spare);
}

}  // namespace allfold::io
