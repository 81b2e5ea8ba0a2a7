#pragma once

#include "io/afz_header.hpp"
#include "io/pending_file.hpp"

namespace allfold::io {

/// Writes a .afz file, with one frame in memory at a time. Its path shows nothing of it until
/// `publish`.
class AfzWriter {
 public:
  AfzWriter(std::string path, AfzHeader header, int threads = 1);

  /// Takes the next cells, in the array's order.
  void append(std::span<const std::byte> cells);
  /// After the last cell, replaces whatever is at the path.
  void publish();

 private:
  void write_frame();

  std::string path_;
  AfzHeader header_;
  int threads_;
  PendingFile pending_;
  std::vector<std::byte> waiting_;
  std::vector<std::byte> stream_;
  std::size_t frame_ = 0;
  Bytes end_;
};

}  // namespace allfold::io
