#include "io/netcdf/classic_size.hpp"

namespace allfold::io::netcdf {
namespace {

Bytes padded(Bytes size) { return Bytes{(size + Bytes{3}).value() / 4 * 4}; }

Bytes size_of_data(int file) {
  Bytes fixed;
  std::vector<Bytes> in_record;
  Count records;
  for (const Variable variable : variables_in(file)) {
    Shape shape = variable.shape();
    const bool has_records = !shape.empty() && variable.dimensions().front().is_unlimited;
    if (has_records) records = Count{std::exchange(shape.front(), 1)};
    const Bytes size = cell_count(shape) * size_of_type(variable.type());
    if (has_records) {
      in_record.push_back(size);
    } else {
      fixed += padded(size);
    }
  }
  // The records of a lone variable are not padded.
  for (const Bytes size : in_record)
    fixed += records * (in_record.size() == 1 ? size : padded(size));
  return fixed;
}

}  // namespace

void refuse_truncated(const Dataset& dataset, Bytes start_of_data, Bytes file_size) {
  if (start_of_data.is_zero()) return;
  const Bytes data = size_of_data(dataset.id());
  // Some writers leave out the padding after the last value.
  if (!data.is_zero() && padded(file_size) < start_of_data + data) {
    fail(ErrorCode::io, "the file is truncated: its variables take {} bytes, but it has {}",
         (start_of_data + data).value(), file_size.value());
  }
}

}  // namespace allfold::io::netcdf
