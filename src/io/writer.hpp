#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "io/cells.hpp"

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

/// What a netCDF file says about an array that was computed from a variable of others.
struct Description {
  std::span<const std::string> sources;  ///< The paths of those files. The first is the model.
  std::string variable;
  std::string history;
  std::optional<Cells> fill;
  std::string method;  ///< As in CF's `cell_methods`. Without one, the variable's units are lost.
  bool is_index = false;
};

/// Starts a netCDF file if the path is named like one, and otherwise a .npy file.
std::unique_ptr<ArrayWriter> create_array(const std::string& path, const ArrayInfo& array,
                                          const std::optional<Description>& description = {});

}  // namespace allfold::io
