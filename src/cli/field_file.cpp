#include "cli/field_file.hpp"

#include "cli/input_files.hpp"
#include "compress/bound.hpp"
#include "compress/fields.hpp"
#include "io/fill_value.hpp"

namespace allfold::cli {

io::Tiling tiles_in_order(const io::ArrayInfo& array) {
  const bool is_c = array.order == io::Order::c;
  return {array.shape, {.c = is_c, .fortran = !is_c}, Count{std::size_t{1} << 18}};
}

FieldFile::FieldFile(const std::string& path, const InputOptions& options)
    : reader_{open_input(path, options)}, tiles_{tiles_in_order(info())} {
  if (compression::type_code(info().type) == 0) {
    fail(ErrorCode::invalid_type,
         "{} holds {}, but only float16, float32 and float64 can be compressed", path,
         traits_of(info().type).name);
  }
  if (options.fill) given_fill_ = io::parse_fill_value(*options.fill, info().type);
}

std::optional<double> FieldFile::fill() const {
  std::optional<io::Cells> cell = given_fill_ ? given_fill_ : reader_->fill();
  if (!cell) return std::nullopt;
  io::Cells spare;
  io::convert(*cell, Scalar::float64, spare);
  return cell->as<double>().front();
}

const io::Cells& FieldFile::read(std::size_t tile) {
  const io::Box box = tiles_[tile];
  cells_.reset(info().type, io::cell_count(box.shape));
  reader_->read(box, cells_.bytes());
  if (const auto own_fill = reader_->fill(); own_fill && given_fill_) {
    missing_.assign(cells_.count().value(), 0);
    io::flag_missing(cells_, *own_fill, missing_);
    io::overwrite(cells_, missing_, *given_fill_);
  }
  return cells_;
}

double FieldFile::absolute_bound(const BoundOptions& options, FunctionRef<void()> step) {
  if (options.absolute) return *options.absolute;
  codec::Extremes whole;
  for (std::size_t tile = 0; tile < tiles_.size(); ++tile, step()) {
    whole.add(codec::find_extremes(info().type, read(tile).bytes(), fill()));
  }
  return compression::absolute_bound(options.relative.value(), whole);
}

}  // namespace allfold::cli
