// In netCDF-4, a variable may be shorter than an unlimited axis that another one has lengthened.
// Given a box that passes its end, netCDF-C packs the cells that exist at the start of the buffer
// and adds some fill values. That is right only if no axis but the first is unlimited. The library
// does not tell where the variable ends, but its answer does tell whether a box has any data.
#include "io/netcdf/stored_values.hpp"

#include <algorithm>
#include <cstring>

#include "io/fill_value.hpp"
#include "io/tiles.hpp"

namespace allfold::io::netcdf {
namespace {

void get_box(Variable variable, const Box& box, std::byte* bytes) {
  check(ALLFOLD_NC(nc_get_vara)(variable.group, variable.id, box.start.data(), box.shape.data(),
                                bytes));
}

Cells fill_of(Variable variable) {
  Cells fill = default_fill_value(scalar_for(variable.type()));
  const Attribute declared = variable.attribute("_FillValue").value_or(Attribute{});
  if (declared.type == variable.type() && declared.length == 1) {
    check(ALLFOLD_NC(nc_get_att)(variable.group, variable.id, "_FillValue", fill.bytes().data()));
  }
  return fill;
}

void set_all(std::span<std::byte> bytes, const Cells& value) {
  std::ranges::copy(value.bytes(), bytes.begin());
  for (std::size_t done = value.bytes().size(); done < bytes.size(); done *= 2) {
    std::memcpy(&bytes[done], bytes.data(), std::min(done, bytes.size() - done));
  }
}

/// The length of the box along `axis`, without the layers at its end that have only fill values.
std::size_t length_with_data(Variable variable, const Box& box, std::size_t axis, const Cells& fill,
                             std::span<std::byte> scratch) {
  const std::size_t cell = fill.bytes().size();
  std::size_t least = 0;
  std::size_t most = box.shape[axis];
  // Most variables are whole, so the last layer is tried first.
  for (std::size_t layer = most - 1; least < most; layer = least + (most - least) / 2) {
    Box tail = box;
    tail.start[axis] += layer;
    tail.shape[axis] = most - layer;
    const std::span<std::byte> bytes = scratch.first(cell_count(tail.shape).value() * cell);
    set_all(bytes, fill);
    get_box(variable, tail, bytes.data());
    if (std::ranges::equal(bytes.first(cell), fill.bytes()) &&
        std::memcmp(bytes.data(), bytes.data() + cell, bytes.size() - cell) == 0) {
      most = layer;
    } else {
      least = layer + 1;
    }
  }
  return most;
}

}  // namespace

void read_stored(Variable variable, const Box& box, std::span<std::byte> bytes) {
  const std::vector<Dimension> dimensions = variable.dimensions();
  if (bytes.empty() || dimensions.size() < 2 || scalar_for(variable.type()) == Scalar::none ||
      std::none_of(dimensions.begin() + 1, dimensions.end(),
                   [](const Dimension& dimension) { return dimension.is_unlimited; })) {
    return get_box(variable, box, bytes.data());
  }
  const Cells fill = fill_of(variable);
  Box held = box;
  for (std::size_t axis = 0; axis < dimensions.size(); ++axis) {
    if (!dimensions[axis].is_unlimited) continue;
    held.shape[axis] = length_with_data(variable, held, axis, fill, bytes);
    if (held.shape[axis] == 0) return set_all(bytes, fill);
  }
  if (held.shape == box.shape) return get_box(variable, box, bytes.data());

  Cells cells{fill.type(), cell_count(held.shape)};
  get_box(variable, held, cells.bytes().data());
  set_all(bytes, fill);
  for_each_run({fill.type(), box.shape}, {Shape(box.shape.size()), held.shape},
               [&](Bytes in_box, Bytes in_held, Bytes length) {
                 std::memcpy(&bytes[in_box.value()], &cells.bytes()[in_held.value()],
                             length.value());
               });
}

}  // namespace allfold::io::netcdf
