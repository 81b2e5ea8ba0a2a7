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
  /// How this array lies against `model`, as far as the files say what their cells are. Throws if
  /// they say that the cells are at other places, or in another unit.
  [[nodiscard]] virtual Alignment alignment_to(const ArrayReader& /*model*/) const { return {}; }

  /// Fills `cells` with the box, in the file's axis order and this machine's byte order.
  virtual void read(const Box& box, std::span<std::byte> cells) = 0;
};

/// Tells the format from the content, and checks the file's length. A file whose content and name
/// are of no known format is read as a flat array of `raw`, if that is given. With a `variable`,
/// the file must be netCDF.
std::unique_ptr<ArrayReader> open_array(const std::string& path, std::optional<Dtype> raw = {},
                                        const std::optional<std::string>& variable = {});

}  // namespace allfold::io
