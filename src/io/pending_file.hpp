#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "io/file.hpp"
#include "io/temporary_name.hpp"

namespace allfold::io {

/// Whether two paths name one file, or would once it is written.
bool is_same_file(const std::string& left, const std::string& right);

/// Throws if writing `output` would destroy `input`.
void refuse_to_replace(const std::string& input, const std::string& output);

/// A file that appears at its path whole or not at all. Where the file system has O_TMPFILE, it
/// has no name while it is written, so that not even a power cut leaves anything behind.
class PendingFile {
 public:
  explicit PendingFile(const std::string& path);

  [[nodiscard]] const File& file() const { return file_; }
  /// By which a library can open the file.
  [[nodiscard]] std::string path() const;
  /// The same, for a library that needs a name in a folder.
  std::string named_path();

  /// Claims the space now, so that a full disk is found before the work and not after it.
  void reserve(Bytes size) const;
  /// Does all that can fail for lack of space, so that several files can be published together.
  void finish();
  /// After `finish`, replaces whatever is at the path.
  void publish();

 private:
  std::filesystem::path target_;
  std::optional<TemporaryName> temporary_;  ///< Empty while the file has no name.
  File file_;
};

}  // namespace allfold::io
