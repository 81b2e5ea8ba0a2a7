#include "io/netcdf/classic_size.hpp"

namespace allfold::io::netcdf {
namespace {

constexpr Bytes tag_size{4};

Bytes padded(Bytes size) { return Bytes{(size + Bytes{3}).value() / 4 * 4}; }

/// The least length of a file: its header with no spare room, and its data.
class ClassicSize {
 public:
  explicit ClassicSize(int format)
      : number_{format == NC_FORMAT_CDF5 ? 8U : 4U},
        offset_{format == NC_FORMAT_CLASSIC ? 4U : 8U} {}

  [[nodiscard]] Bytes of_header(int file) const {
    Bytes size = (tag_size + number_).times(3) + of_attributes({file});
    int dimensions = 0;
    check(ALLFOLD_NC(nc_inq_ndims)(file, &dimensions));
    for (int dimension = 0; dimension < dimensions; ++dimension) {
      std::string name(NC_MAX_NAME + 1, '\0');
      check(ALLFOLD_NC(nc_inq_dimname)(file, dimension, name.data()));
      size += of_name(name.substr(0, name.find('\0'))) + number_;
    }
    for (const Variable variable : variables_in(file)) {
      size += of_name(variable.name()) + number_.times(variable.shape().size() + 2) +
              of_attributes(variable) + tag_size + offset_;
    }
    return size;
  }

  [[nodiscard]] static Bytes of_data(int file) {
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

 private:
  [[nodiscard]] Bytes of_name(const std::string& name) const {
    return number_ + padded(Bytes{name.size()});
  }

  [[nodiscard]] Bytes of_attributes(Variable owner) const {
    Bytes size = tag_size + number_;
    for (const Attribute& attribute : owner.attributes()) {
      size += of_name(attribute.name) + tag_size + number_ +
              padded(size_of_type(attribute.type).times(attribute.length));
    }
    return size;
  }

  Bytes number_;
  Bytes offset_;
};

}  // namespace

void refuse_truncated(const Dataset& dataset, Bytes file_size) {
  const int format = dataset.format();
  if (format == NC_FORMAT_NETCDF4 || format == NC_FORMAT_NETCDF4_CLASSIC) return;
  const Bytes needed =
      ClassicSize{format}.of_header(dataset.id()) + ClassicSize::of_data(dataset.id());
  // Some writers leave out the padding after the last value.
  if (padded(file_size) < needed) {
    fail(ErrorCode::io, "the file is truncated: its variables take {} bytes, but it has {}",
         needed.value(), file_size.value());
  }
}

}  // namespace allfold::io::netcdf
