#pragma once

#include <memory>
#include <span>
#include <string>

#include "io/array.hpp"

namespace allfold::io {

/// An array file in the making. Its path shows nothing of it until `publish`, and its errors start
/// with that path.
class ArrayWriter {
 public:
  virtual ~ArrayWriter() = default;

  /// Stores a box, given in the array's axis order and this machine's byte order.
  virtual void write(const Box& box, std::span<const std::byte> cells) = 0;
  /// Does all that can fail for lack of space.
  virtual void finish() = 0;
  /// After `finish`, replaces whatever is at the path.
  virtual void publish() = 0;
};

/// Starts a .npy file.
std::unique_ptr<ArrayWriter> create_array(const std::string& path, const ArrayInfo& array);

}  // namespace allfold::io
