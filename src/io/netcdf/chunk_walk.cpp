#include "io/netcdf/chunk_walk.hpp"

#include <algorithm>

#include "core/divide.hpp"
#include "io/file.hpp"
#include "io/netcdf/stored_values.hpp"

namespace allfold::io::netcdf {
namespace {

constexpr Bytes wanted_chunk_size{std::size_t{4} << 20};
/// HDF5 takes some KiB for each chunk in a read, and a string or a list may take as much.
constexpr std::size_t most_pieces = 4096;

/// `read_stored` mends only numbers. The library is right on a single row of any type.
void read_box(Variable variable, const Box& box, std::span<std::byte> bytes) {
  const std::vector<Dimension> axes = variable.dimensions();
  if (scalar_for(variable.type()) != Scalar::none || axes.size() < 2 ||
      std::none_of(axes.begin() + 1, axes.end(),
                   [](const Dimension& axis) { return axis.is_unlimited; })) {
    return read_stored(variable, box, bytes);
  }
  const Tiling rows{box.shape, {.c = true}, Count{box.shape.back()}};
  const std::size_t row_size = bytes.size() / rows.size();
  for (std::size_t number = 0; number < rows.size(); ++number) {
    Box row = rows[number];
    std::ranges::transform(row.start, box.start, row.start.begin(), std::plus{});
    read_stored(variable, row, bytes.subspan(number * row_size, row_size));
  }
}

}  // namespace

ChunkWalk::ChunkWalk(Variable variable)
    : variable_{variable}, shape_{variable.shape()}, chunk_(shape_.size(), 1) {
  data_size({Scalar::uint8, shape_});  // Refuses a shape that overflows.
  const Bytes cell = size_in_memory(variable.group, variable.type());
  std::size_t pieces = (wanted_chunk_size / cell).value();
  if (!has_fixed_size(variable.group, variable.type())) pieces = std::min(pieces, most_pieces);
  int storage = NC_CONTIGUOUS;
  Shape own(shape_.size());
  check(ALLFOLD_NC(nc_inq_var_chunking)(variable.group, variable.id, &storage, own.data()));
  if (storage == NC_CHUNKED) {
    own_chunk_size_ = cell_count(own) * cell;
    for (std::size_t axis = 0; axis < own.size(); ++axis) {
      chunk_[axis] = std::max<std::size_t>(1, std::min(own[axis], shape_[axis]));
    }
    pieces = std::min(pieces / cell_count(chunk_).value(), most_pieces);
  }
  for (std::size_t axis = shape_.size(); axis-- > 0 && pieces > 1;) {
    const std::size_t along = divide_up(shape_[axis], chunk_[axis]);
    if (along == 0) continue;
    // Even parts leave the least padding in the last one.
    const std::size_t joined = divide_up(along, divide_up(along, pieces));
    chunk_[axis] = std::min(chunk_[axis] * joined, shape_[axis]);
    pieces /= along;
  }
}

void ChunkWalk::set_cache(Bytes size) const {
  // netCDF-C reopens the variable by its name, and so would get a dimension of that name instead.
  int namesake = 0;
  if (own_chunk_size_.is_zero() ||
      ALLFOLD_NC(nc_inq_dimid)(variable_.group, variable_.name().c_str(), &namesake) == NC_NOERR) {
    return;
  }
  check(ALLFOLD_NC(nc_set_var_chunk_cache)(variable_.group, variable_.id, size.value(), 1, 1));
}

void ChunkWalk::read(FunctionRef<void(const Box&, std::span<const std::byte>)> visit) const {
  // Without room for a chunk, HDF5 may read an unfiltered one value by value.
  set_cache(std::min(own_chunk_size_, wanted_chunk_size));
  const Tiling boxes = tiles();
  for (std::size_t number = 0; number < boxes.size(); ++number) {
    const Box box = boxes[number];
    Values values{variable_.group, variable_.type(), cell_count(box.shape)};
    about_file("its values are damaged, or need a plugin",
               [&] { read_box(variable_, box, values.bytes()); });
    visit(box, values.bytes());
  }
  set_cache(Bytes{1});  // Or every variable would keep its last chunks until the file is closed.
}

}  // namespace allfold::io::netcdf
