#pragma once

#include "io/afz_header.hpp"
#include "io/reader.hpp"

namespace allfold::io {

/// Reads a .afz file, with one frame in memory at a time.
class AfzReader final : public ArrayReader {
 public:
  /// Checks the header and the file's length. Frames are checked as they are read.
  AfzReader(std::string path, File file, int threads = 1);

  [[nodiscard]] const AfzHeader& header() const { return header_; }
  [[nodiscard]] Bytes file_size() const { return size_; }

  [[nodiscard]] const ArrayInfo& info() const override { return header_.array; }
  [[nodiscard]] std::optional<Cells> fill() const override;
  /// A compact frame is too large to keep for each of many files, so it is read in one box.
  [[nodiscard]] bool has_cache() const override { return !header_.is_compact; }
  [[nodiscard]] Shape chunk() const override;
  void read(const Box& box, std::span<std::byte> cells) override;

 private:
  struct Entry {
    Bytes end;
    std::uint64_t checksum = 0;
  };

  /// Of the frame before this one. The first frame starts where the table ends.
  [[nodiscard]] Entry entry_before(std::size_t frame) const;
  void load(std::size_t frame);

  std::string path_;
  File file_;
  int threads_;
  Bytes size_;
  AfzHeader header_;
  std::vector<std::byte> stream_;
  Cells frame_;
  std::optional<std::size_t> loaded_;
};

}  // namespace allfold::io
