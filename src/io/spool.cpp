// The copy has one tile after another. Within a tile, it has one piece after another, and a piece
// is what the tile shares with one box of the source. So each piece is one write, and each tile one
// read, however the two cuts cross.
#include "io/spool.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "io/tiles.hpp"

namespace allfold::io {
namespace {

constexpr Count source_box_cells{std::size_t{1} << 22};

/// Calls `visit(tile, shared)` for each tile of the array that meets `box`.
void for_each_overlap(const Shape& shape, const Shape& tile, const Box& box,
                      FunctionRef<void(const Box&, const Box&)> visit) {
  if (cell_count(box.shape).is_zero()) return;
  Box around = box;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    around.start[axis] -= box.start[axis] % tile[axis];
    around.shape[axis] += box.start[axis] % tile[axis];
  }
  const Tiling tiles{around.shape, tile, Order::c};
  for (std::size_t number = 0; number < tiles.size(); ++number) {
    Box whole = tiles[number];
    Box shared = whole;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      whole.start[axis] += around.start[axis];
      shared.start[axis] = std::max(whole.start[axis], box.start[axis]);
      shared.shape[axis] -= shared.start[axis] - whole.start[axis];
      whole.shape[axis] = std::min(tile[axis], shape[axis] - whole.start[axis]);
    }
    visit(whole, shared);
  }
}

Box relative_to(const Box& outer, Box part) {
  for (std::size_t axis = 0; axis < part.start.size(); ++axis)
    part.start[axis] -= outer.start[axis];
  return part;
}

/// Where `part` starts, if `outer` is cut along a grid and its parts are stored one by one.
Count cells_before(const Box& outer, const Box& part) {
  Count before;
  Shape slab = outer.shape;
  for (std::size_t axis = 0; axis < slab.size(); ++axis) {
    slab[axis] = part.start[axis] - outer.start[axis];
    before += cell_count(slab);
    slab[axis] = part.shape[axis];
  }
  return before;
}

class SpooledReader final : public ArrayReader {
 public:
  SpooledReader(ArrayReader& source, Shape tile, std::shared_ptr<SpoolFile> file)
      : array_{source.info()},
        fill_{source.fill()},
        tile_{std::move(tile)},
        file_{std::move(file)},
        start_{file_->claim(data_size(array_))} {
    const bool is_c = array_.order == Order::c;
    const Tiling boxes{
        array_.shape, {.c = is_c, .fortran = !is_c}, source_box_cells, source.chunk()};
    source_box_ = boxes.tile();
    Cells cells;
    Cells piece;
    for (std::size_t number = 0; number < boxes.size(); ++number) {
      const Box box = boxes[number];
      cells.reset(array_.type, cell_count(box.shape));
      source.read(box, cells.bytes());
      for_each_overlap(array_.shape, tile_, box, [&](const Box& whole, const Box& shared) {
        extract(box, cells.bytes(), shared, piece);
        about_file(file_->label(), [&] {
          file_->file().write(position_of(whole) + bytes_before(whole, shared), piece.bytes());
        });
      });
    }
  }

  [[nodiscard]] const ArrayInfo& info() const override { return array_; }
  [[nodiscard]] std::optional<Cells> fill() const override { return fill_; }

  void read(const Box& box, std::span<std::byte> cells) override {
    Cells stored;
    Cells cut;
    for_each_overlap(array_.shape, tile_, box, [&](const Box& whole, const Box& wanted) {
      stored.reset(array_.type, cell_count(whole.shape));
      about_file(file_->label(), [&] { file_->file().read(position_of(whole), stored.bytes()); });
      for_each_overlap(array_.shape, source_box_, wanted, [&](const Box& source, const Box& part) {
        const Box piece = overlap(source, whole);
        auto bytes = stored.bytes().subspan(bytes_before(whole, piece).value());
        if (part.shape != piece.shape) {
          extract(piece, bytes, part, cut);
          bytes = cut.bytes();
        }
        for_each_run({array_.type, box.shape, array_.order}, relative_to(box, part),
                     [&](Bytes in_box, Bytes in_part, Bytes length) {
                       std::memcpy(&cells[in_box.value()], &bytes[in_part.value()], length.value());
                     });
      });
    });
  }

 private:
  static Box overlap(Box left, const Box& right) {
    for (std::size_t axis = 0; axis < left.start.size(); ++axis) {
      const std::size_t end =
          std::min(left.start[axis] + left.shape[axis], right.start[axis] + right.shape[axis]);
      left.start[axis] = std::max(left.start[axis], right.start[axis]);
      left.shape[axis] = end - left.start[axis];
    }
    return left;
  }

  [[nodiscard]] Bytes bytes_before(const Box& outer, const Box& part) const {
    return cells_before(outer, part) * cell_size(array_.type);
  }

  [[nodiscard]] Bytes position_of(const Box& tile) const {
    return start_ + bytes_before({Shape(tile_.size()), array_.shape}, tile);
  }

  void extract(const Box& box, std::span<const std::byte> cells, const Box& part, Cells& to) const {
    to.reset(array_.type, cell_count(part.shape));
    std::byte* const bytes = to.bytes().data();
    for_each_run({array_.type, box.shape, array_.order}, relative_to(box, part),
                 [&](Bytes in_box, Bytes in_part, Bytes length) {
                   std::memcpy(bytes + in_part.value(), &cells[in_box.value()], length.value());
                 });
  }

  ArrayInfo array_;
  std::optional<Cells> fill_;
  Shape tile_;
  Shape source_box_;
  std::shared_ptr<SpoolFile> file_;
  Bytes start_;
};

}  // namespace

SpoolFile::SpoolFile() {
  const char* chosen = std::getenv("TMPDIR");
  const std::string folder = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
  label_ = fmt::format("a temporary copy in {} (TMPDIR chooses the folder)", folder);
  std::string path = folder + "/.allfold-XXXXXX";
  about_file(label_, [&] {
    const int descriptor = ::mkostemp(path.data(), O_CLOEXEC);
    if (descriptor < 0) fail_to("create the file");
    file_ = File{descriptor};
    ::unlink(path.c_str());
  });
}

Bytes SpoolFile::claim(Bytes size) { return std::exchange(end_, end_ + size); }

std::unique_ptr<ArrayReader> spool(ArrayReader& source, const Shape& tile,
                                   std::shared_ptr<SpoolFile> file) {
  return std::make_unique<SpooledReader>(source, tile, std::move(file));
}

}  // namespace allfold::io
