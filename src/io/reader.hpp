#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "io/array.hpp"
#include "io/dtype.hpp"

namespace allfold::io {

/// An open array file of any format. Its errors start with its path.
class ArrayReader {
 public:
  virtual ~ArrayReader() = default;

  [[nodiscard]] virtual const ArrayInfo& info() const = 0;

  /// Fills `cells` with the box, in the file's axis order and this machine's byte order.
  virtual void read(const Box& box, std::span<std::byte> cells) = 0;
};

/// Tells the format from the content, and checks the file's length. A file of no known format is
/// read as a flat array of `raw`, if that is given.
std::unique_ptr<ArrayReader> open_array(const std::string& path, std::optional<Dtype> raw = {});

}  // namespace allfold::io
