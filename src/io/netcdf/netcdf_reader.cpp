#include <algorithm>
#include <cstdlib>

#include "io/cell_types.hpp"
#include "io/file.hpp"
#include "io/fill_value.hpp"
#include "io/netcdf/dataset.hpp"
#include "io/netcdf/netcdf.hpp"

namespace allfold::io {
namespace netcdf {
namespace {

/// The classic formats have no unsigned types, so an attribute marks them.
Scalar stored_type(Variable variable) {
  const Scalar type = scalar_for(variable.type());
  if (type == Scalar::none) {
    fail(ErrorCode::io, "the variable '{}' holds text or records, not numbers", variable.name());
  }
  const std::string mark = variable.text("_Unsigned");
  if ((mark != "true" && mark != "True") || traits_of(type).family != Family::signed_integer) {
    return type;
  }
  constexpr int distance = static_cast<int>(Scalar::uint8) - static_cast<int>(Scalar::int8);
  return static_cast<Scalar>(static_cast<int>(type) + distance);
}

/// Some writers give a number as text.
std::vector<double> numbers_in(Variable variable, const Attribute& attribute) {
  if (scalar_for(attribute.type) == Scalar::none) {
    const std::string text = variable.text(attribute.name);
    char* end = nullptr;
    const double number = std::strtod(text.c_str(), &end);
    return end == text.c_str() ? std::vector<double>{} : std::vector{number};
  }
  std::vector<double> numbers(attribute.length);
  check(ALLFOLD_NC(nc_get_att_double)(variable.group, variable.id, attribute.name.c_str(),
                                      numbers.data()));
  return numbers;
}

void add_markers(Variable variable, const Attribute& attribute, Scalar type,
                 std::vector<Cells>& markers) {
  if (attribute.type == variable.type()) {
    Cells all{type, Count{attribute.length}};
    check(ALLFOLD_NC(nc_get_att)(variable.group, variable.id, attribute.name.c_str(),
                                 all.bytes().data()));
    const std::size_t size = cell_size(type).value();
    for (std::size_t at = 0; at < all.bytes().size(); at += size) {
      std::ranges::copy(all.bytes().subspan(at, size),
                        markers.emplace_back(type, Count{1}).bytes().begin());
    }
    return;
  }
  for (const double number : numbers_in(variable, attribute)) {
    if (auto marker = cell_holding(number, type)) markers.push_back(std::move(*marker));
  }
}

/// The stored values that mean "missing". A declared one comes first.
std::vector<Cells> markers_of(Variable variable, Scalar type) {
  std::vector<Cells> markers;
  const auto declared = variable.attribute("_FillValue");
  if (declared) add_markers(variable, *declared, type, markers);
  if (const auto more = variable.attribute("missing_value"))
    add_markers(variable, *more, type, markers);
  // Cells that were never written hold the default. In bytes, it is as likely to be data.
  if (!declared && cell_size(type) != Bytes{1}) {
    std::ranges::copy(default_fill_value(scalar_for(variable.type())).bytes(),
                      markers.emplace_back(type, Count{1}).bytes().begin());
  }
  return markers;
}

struct Packing {
  double scale = 1;
  double offset = 0;
  Scalar type = Scalar::float32;
};

std::optional<Packing> packing_of(Variable variable, Scalar stored) {
  Packing packing;
  for (auto [name, value] :
       {std::pair{"scale_factor", &packing.scale}, std::pair{"add_offset", &packing.offset}}) {
    const auto attribute = variable.attribute(name);
    if (!attribute) continue;
    const std::vector<double> numbers = numbers_in(variable, *attribute);
    if (numbers.size() != 1) {
      fail(ErrorCode::io, "{}:{} is not one number", variable.name(), name);
    }
    *value = numbers.front();
    if (attribute->type != NC_FLOAT) packing.type = Scalar::float64;
  }
  if (packing.scale == 1 && packing.offset == 0) return std::nullopt;
  if (stored != Scalar::float32 && cell_size(stored) > Bytes{2}) packing.type = Scalar::float64;
  return packing;
}

/// Lets the cache hold one layer of chunks, so that reading in order inflates each of them once.
void fit_chunk_cache(Variable variable, const ArrayInfo& array) {
  constexpr std::size_t most_bytes = std::size_t{256} << 20;
  constexpr std::size_t slots = 10007;
  int storage = NC_CONTIGUOUS;
  Shape layer(array.shape.size());
  check(ALLFOLD_NC(nc_inq_var_chunking)(variable.group, variable.id, &storage, layer.data()));
  if (storage != NC_CHUNKED) return;
  for (std::size_t axis = 1; axis < layer.size(); ++axis) {
    layer[axis] *= (array.shape[axis] + layer[axis] - 1) / layer[axis];
  }
  const std::size_t bytes = std::min(data_size({array.type, layer}).value(), most_bytes);
  check(ALLFOLD_NC(nc_set_var_chunk_cache)(variable.group, variable.id, bytes, slots, 1));
}

class NetcdfReader final : public ArrayReader {
 public:
  NetcdfReader(const std::string& path, const std::optional<std::string>& name)
      : path_{path},
        dataset_{path},
        variable_{dataset_.variable(name)},
        stored_type_{stored_type(variable_)},
        markers_{markers_of(variable_, stored_type_)},
        packing_{packing_of(variable_, stored_type_)},
        array_{packing_ ? packing_->type : stored_type_, variable_.shape()} {
    data_size(array_);  // Refuses a shape that overflows.
    fit_chunk_cache(variable_, {stored_type_, array_.shape});
    // A packed marker could be a real value once it is unpacked.
    if (!markers_.empty()) fill_ = packing_ ? default_fill_value(array_.type) : markers_.front();
  }

  [[nodiscard]] const ArrayInfo& info() const override { return array_; }
  [[nodiscard]] std::optional<Cells> fill() const override { return fill_; }
  [[nodiscard]] bool has_cache() const override { return true; }

  void read(const Box& box, std::span<std::byte> cells) override {
    cells_.reset(stored_type_, cell_count(box.shape));
    about_file(path_, [&] {
      check(ALLFOLD_NC(nc_get_vara)(variable_.group, variable_.id, box.start.data(),
                                    box.shape.data(), cells_.bytes().data()));
    });
    missing_.assign(cells_.count().value(), 0);
    for (const Cells& marker : markers_) flag_missing(cells_, marker, missing_);
    if (packing_) unpack();
    if (fill_) overwrite(cells_, missing_, *fill_);
    std::ranges::copy(cells_.bytes(), cells.begin());
  }

 private:
  void unpack() {
    convert(cells_, Scalar::float64, spare_);
    for (double& cell : cells_.as<double>()) cell = cell * packing_->scale + packing_->offset;
    convert(cells_, packing_->type, spare_);
  }

  std::string path_;
  Dataset dataset_;
  Variable variable_;
  Scalar stored_type_;
  std::vector<Cells> markers_;
  std::optional<Packing> packing_;
  ArrayInfo array_;
  std::optional<Cells> fill_;
  Cells cells_;
  Cells spare_;
  Mask missing_;
};

}  // namespace
}  // namespace netcdf

std::unique_ptr<ArrayReader> open_netcdf(const std::string& path,
                                         const std::optional<std::string>& variable) {
  return std::make_unique<netcdf::NetcdfReader>(path, variable);
}

}  // namespace allfold::io
