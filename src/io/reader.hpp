#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "io/alignment.hpp"
#include "io/cells.hpp"
#include "io/dtype.hpp"

namespace allfold::io {

/// An open array file of any format. Its errors start with its path.
class ArrayReader {
 public:
  virtual ~ArrayReader() = default;

  [[nodiscard]] virtual const ArrayInfo& info() const = 0;
  /// The value that missing cells are read as, if the file has one.
  [[nodiscard]] virtual std::optional<Cells> fill() const { return std::nullopt; }
  /// Whether it pays to keep the reader between reads.
  [[nodiscard]] virtual bool has_cache() const { return false; }
  /// The shape of the boxes that the file stores one by one, or none.
  [[nodiscard]] virtual Shape chunk() const { return {}; }
  /// Lets the reader keep a layer of chunks, if that is small, so that reading in order decodes
  /// each once. Gives false if it is not. Otherwise a reader expects boxes made of whole chunks.
  virtual bool prepare_to_read_in_order() { return true; }
  /// By its name, or if the format has no names, by its number as in NumPy. Throws if there is
  /// none.
  [[nodiscard]] virtual std::size_t axis_named(const std::string& name) const;
  /// How this array lies against `model`, as far as the files say what their cells are. Throws if
  /// they say that the cells are at other places, or in another unit. They may differ along the
  /// model's `free_axis`.
  [[nodiscard]] virtual Alignment alignment_to(const ArrayReader& /*model*/,
                                               std::optional<std::size_t> /*free_axis*/) const {
    return {};
  }

  /// Fills `cells` with the box, in the file's axis order and this machine's byte order.
  virtual void read(const Box& box, std::span<std::byte> cells) = 0;
};

/// Tells the format from the content, and checks the file's length. A file whose content and name
/// are of no known format is read as a flat array of `raw`, if that is given. With a `variable`,
/// the file must be netCDF.
std::unique_ptr<ArrayReader> open_array(const std::string& path, std::optional<Dtype> raw = {},
                                        const std::optional<std::string>& variable = {});

}  // namespace allfold::io
