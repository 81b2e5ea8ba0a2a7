#include <algorithm>
#include <map>

#include "io/file.hpp"
#include "io/netcdf/encoding.hpp"
#include "io/netcdf/netcdf.hpp"
#include "io/netcdf/pairing.hpp"
#include "io/netcdf/stored_values.hpp"

namespace allfold::io {
namespace netcdf {
namespace {

Shape chunk_shape_of(Variable variable) {
  int storage = NC_CONTIGUOUS;
  Shape chunk(variable.shape().size());
  check(ALLFOLD_NC(nc_inq_var_chunking)(variable.group, variable.id, &storage, chunk.data()));
  return storage == NC_CHUNKED ? chunk : Shape{};
}

/// By grid, for the latest two files only. A file's variables mostly share their coordinates, which
/// are then compared once.
std::map<std::string, Alignment>& alignments_between(const std::shared_ptr<const Dataset>& own,
                                                     const std::shared_ptr<const Dataset>& model) {
  static std::weak_ptr<const Dataset> latest_own;
  static std::weak_ptr<const Dataset> latest_model;
  static std::map<std::string, Alignment> alignments;
  if (latest_own.lock() != own || latest_model.lock() != model) alignments.clear();
  latest_own = own;
  latest_model = model;
  return alignments;
}

class NetcdfReader final : public ArrayReader {
 public:
  NetcdfReader(const std::string& path, const std::optional<std::string>& name)
      : path_{path},
        dataset_{open_shared(path)},
        variable_{dataset_->variable(name)},
        encoding_{variable_, Encoding::Use::data},
        array_{encoding_.type(), variable_.shape()},
        chunk_{chunk_shape_of(variable_)} {
    data_size(array_);  // Refuses a shape that overflows.
  }

  [[nodiscard]] const ArrayInfo& info() const override { return array_; }
  [[nodiscard]] std::optional<Cells> fill() const override { return encoding_.fill(); }
  [[nodiscard]] bool has_cache() const override { return true; }
  [[nodiscard]] Shape chunk() const override { return chunk_; }

  bool prepare_to_read_in_order() override {
    if (chunk_.empty()) return true;
    constexpr Bytes most{std::size_t{128} << 20};
    constexpr std::size_t slots = 10007;
    Shape layer = chunk_;
    for (std::size_t axis = 1; axis < layer.size(); ++axis) {
      layer[axis] *= (array_.shape[axis] + layer[axis] - 1) / layer[axis];
    }
    const Bytes size = data_size({encoding_.stored_type(), layer});
    if (size > most) return false;
    // At 1, the library would never drop a chunk that was read only in part.
    constexpr float preemption = 0.75F;
    check(ALLFOLD_NC(nc_set_var_chunk_cache)(variable_.group, variable_.id, size.value(), slots,
                                             preemption));
    return true;
  }

  [[nodiscard]] std::size_t axis_named(const std::string& name) const override {
    if (const auto axis = axis_of(variable_, name)) return *axis;
    std::string names;
    for (const Dimension& dimension : variable_.dimensions())
      names += (names.empty() ? "" : ", ") + dimension.name;
    fail(ErrorCode::invalid_argument, "'{}' has no dimension '{}'. It has: {}", variable_.name(),
         name, names.empty() ? "none" : names);
  }

  [[nodiscard]] Alignment alignment_to(const ArrayReader& model,
                                       std::optional<std::size_t> free_axis) const override {
    const auto* other = dynamic_cast<const NetcdfReader*>(&model);
    if (other == nullptr) return {};
    return about_file(path_, [&] {
      require_same_quantity(variable_, other->variable_, other->path_);
      auto& known = alignments_between(dataset_, other->dataset_);
      const std::string key =
          fmt::format("{}|{}|{}", grid_key_of(variable_), grid_key_of(other->variable_),
                      free_axis.value_or(most_axes));
      if (!known.contains(key)) {
        const Pairing pairing{variable_, other->variable_, other->path_, free_axis};
        pairing.require_same_places();
        known.emplace(key, pairing.alignment());
      }
      return known.at(key);
    });
  }

  void read(const Box& box, std::span<std::byte> cells) override {
    if (encoding_.is_plain()) return about_file(path_, [&] { read_stored(variable_, box, cells); });
    // The stored cells are no wider than their values, so those can take their place from the end.
    constexpr std::size_t batch = 4096;
    const std::size_t stored_size = cell_size(encoding_.stored_type()).value();
    const std::size_t size = cell_size(array_.type).value();
    std::size_t end = cell_count(box.shape).value();
    about_file(path_, [&] { read_stored(variable_, box, cells.first(end * stored_size)); });
    Cells part;
    Cells spare;
    Mask missing;
    while (end > 0) {
      const std::size_t count = std::min(batch, end);
      end -= count;
      part.reset(encoding_.stored_type(), Count{count});
      std::ranges::copy(cells.subspan(end * stored_size, count * stored_size),
                        part.bytes().begin());
      encoding_.decode(part, missing, spare);
      std::ranges::copy(part.bytes(), cells.subspan(end * size).begin());
    }
  }

 private:
  std::string path_;
  std::shared_ptr<const Dataset> dataset_;
  Variable variable_;
  Encoding encoding_;
  ArrayInfo array_;
  Shape chunk_;
};

}  // namespace
}  // namespace netcdf

std::unique_ptr<ArrayReader> open_netcdf(const std::string& path,
                                         const std::optional<std::string>& variable) {
  return std::make_unique<netcdf::NetcdfReader>(path, variable);
}

}  // namespace allfold::io
