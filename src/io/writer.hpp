#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "io/cells.hpp"

namespace allfold::io {

/// An array file in the making. Its path shows nothing of it until `publish`, and its errors start
/// with that path.
class ArrayWriter {
 public:
  virtual ~ArrayWriter() = default;

  /// Stores a box, given in the array's axis order and this machine's byte order.
  virtual void write(const Box& box, std::span<const std::byte> cells) = 0;
  /// In a file of several arrays, turns to the next.
  virtual void next_array() {}
  /// Does all that can fail for lack of space.
  virtual void finish() = 0;
  /// After `finish`, replaces whatever is at the path.
  virtual void publish() = 0;
};

/// An array that was computed from a variable of netCDF files.
struct ResultVariable {
  std::string source;  ///< That variable's name.
  ArrayInfo array;
  Shape chunk;                ///< Boxes are written whole chunks at a time.
  bool keeps_chunks = false;  ///< Whether it is stored by them even if it is not compressed.
  std::optional<Cells> fill;
};

/// What a netCDF file of results holds, and says about them.
struct Description {
  std::span<const std::string> sources;  ///< The paths of the files. The first is the model.
  std::vector<ResultVariable> variables;
  std::vector<std::string> copied;  ///< Variables that are taken from the model as they are.
  std::optional<std::string> over;  ///< The dimension that was folded to a length of 1.
  std::string history;
  std::string method;  ///< As in CF's `cell_methods`. Without one, the variables' units are lost.
  bool is_index = false;
  int deflate_level = 0;
  std::optional<double> error_bound;  ///< Stores floating-point results with Allfold's filter.
};

/// Starts a .npy file.
std::unique_ptr<ArrayWriter> create_array(const std::string& path, const ArrayInfo& array);

}  // namespace allfold::io
