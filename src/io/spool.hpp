#pragma once

#include <memory>

#include "io/file.hpp"
#include "io/reader.hpp"

namespace allfold::io {

/// A temporary file without a name, which any number of arrays share.
class SpoolFile {
 public:
  SpoolFile();

  [[nodiscard]] const File& file() const { return file_; }
  /// Its folder, for messages.
  [[nodiscard]] const std::string& label() const { return label_; }
  /// Gives where the new space starts.
  Bytes claim(Bytes size);

 private:
  std::string label_;
  File file_;
  Bytes end_;
};

/// Decodes `source` once, by its own chunks, into a copy that is quick to read in boxes of the
/// shape `tile`. The copy has the source's cells and fill value, and knows nothing else of it.
std::unique_ptr<ArrayReader> spool(ArrayReader& source, const Shape& tile,
                                   std::shared_ptr<SpoolFile> file);

}  // namespace allfold::io
