#pragma once

#include "allfold/compress.hpp"
#include "io/file.hpp"
#include "io/reader.hpp"

namespace allfold::io {

/// Reads a file that holds what `compress` gave in C++ or Python. That is a single stream, so the
/// first read puts the whole array in memory.
class BufferReader final : public ArrayReader {
 public:
  /// Checks the header, the shape and the file's length.
  BufferReader(std::string path, File file, int threads = 1);

  [[nodiscard]] const CompressedInfo& header() const { return header_; }
  [[nodiscard]] Bytes file_size() const { return file_.size(); }

  [[nodiscard]] const ArrayInfo& info() const override { return array_; }
  [[nodiscard]] std::optional<Cells> fill() const override;
  [[nodiscard]] Shape chunk() const override;
  void read(const Box& box, std::span<std::byte> cells) override;
  /// Decodes the buffer, and so checks all of it.
  const Cells& load();

 private:
  std::string path_;
  File file_;
  int threads_;
  CompressedInfo header_;
  ArrayInfo array_;
  std::optional<Cells> cells_;
};

}  // namespace allfold::io
