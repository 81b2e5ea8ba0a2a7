#include <algorithm>

#include "io/file.hpp"
#include "io/netcdf/encoding.hpp"
#include "io/netcdf/netcdf.hpp"
#include "io/netcdf/pairing.hpp"
#include "io/netcdf/stored_values.hpp"

namespace allfold::io {
namespace netcdf {
namespace {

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
        encoding_{variable_, Encoding::Use::data},
        array_{encoding_.type(), variable_.shape()} {
    data_size(array_);  // Refuses a shape that overflows.
    fit_chunk_cache(variable_, {encoding_.stored_type(), array_.shape});
  }

  [[nodiscard]] const ArrayInfo& info() const override { return array_; }
  [[nodiscard]] std::optional<Cells> fill() const override { return encoding_.fill(); }
  [[nodiscard]] bool has_cache() const override { return true; }

  [[nodiscard]] Alignment alignment_to(const ArrayReader& model) const override {
    const auto* other = dynamic_cast<const NetcdfReader*>(&model);
    if (other == nullptr) return {};
    return about_file(path_, [&] {
      const Pairing pairing{variable_, other->variable_, other->path_};
      pairing.require_same_places();
      return pairing.alignment();
    });
  }

  void read(const Box& box, std::span<std::byte> cells) override {
    cells_.reset(encoding_.stored_type(), cell_count(box.shape));
    about_file(path_, [&] { read_stored(variable_, box, cells_.bytes()); });
    encoding_.decode(cells_, missing_, spare_);
    std::ranges::copy(cells_.bytes(), cells.begin());
  }

 private:
  std::string path_;
  Dataset dataset_;
  Variable variable_;
  Encoding encoding_;
  ArrayInfo array_;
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
