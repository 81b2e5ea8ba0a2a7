#include "cli/bench/field.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "cli/field_file.hpp"

namespace allfold::cli::bench {
namespace {

io::Cells as_doubles(Scalar type, std::span<const std::byte> bytes) {
  io::Cells cells{type, Bytes{bytes.size()} / io::cell_size(type)};
  std::ranges::copy(bytes, cells.bytes().begin());
  io::Cells spare;
  io::convert(cells, Scalar::float64, spare);
  return cells;
}

}  // namespace

Field::Field(const BenchOptions& options) {
  FieldFile file{*options.file, options.reading};
  const Scalar type = file.info().type;
  cells_.reset(type, std::min(io::cell_count(file.info().shape),
                              Bytes{options.max_size} / io::cell_size(type)));
  if (cells_.count().is_zero()) fail(ErrorCode::io, "{}: the array is empty", *options.file);
  std::span<std::byte> rest = cells_.bytes();
  for (std::size_t tile = 0; !rest.empty(); ++tile) {
    const auto bytes = file.read(tile).bytes();
    const auto taken = bytes.first(std::min(bytes.size(), rest.size()));
    std::ranges::copy(taken, rest.begin());
    rest = rest.subspan(taken.size());
  }
  const io::Cells wide = as_doubles(type, cells_.bytes());
  values_.assign(wide.as<double>().begin(), wide.as<double>().end());

  BoundOptions bound = options.bound;
  if (!bound.absolute && !bound.relative) bound.relative = 1e-3;
  bound_ = file.absolute_bound(bound, [] {});
  fill_ = file.fill();
  std::tie(epsilon_, largest_) = type == Scalar::float64   ? std::pair{DBL_EPSILON, DBL_MAX}
                                 : type == Scalar::float32 ? std::pair{0x1p-23, double{FLT_MAX}}
                                                           : std::pair{0x1p-10, 65504.0};
}

Pattern Field::input(int rank, int ranks) const {
  const std::size_t extent = io::cell_size(type()).value();
  std::vector<std::byte> bytes(size());
  std::ranges::rotate_copy(cells_.bytes(), cells_.bytes().begin() + start_of(rank, ranks) * extent,
                           bytes.begin());
  return Pattern{std::move(bytes), count()};
}

Judge Field::judge(int first, int last, int ranks) const {
  return [=, this](std::size_t item, std::span<const std::byte> results, Side side) {
    std::vector<std::size_t> terms;
    for (int rank = first; rank <= last; ++rank)
      terms.push_back((item + start_of(rank, ranks)) % count());
    constexpr std::size_t piece = 1 << 15;
    for (std::size_t at = 0; at < results.size(); at += piece) {
      const io::Cells wide =
          as_doubles(type(), results.subspan(at, std::min(piece, results.size() - at)));
      for (const double result : wide.as<double>()) {
        if (!is_right(result, terms, side)) return false;
        for (std::size_t& term : terms) term = term + 1 == count() ? 0 : term + 1;
      }
    }
    return true;
  };
}

bool Field::is_right(double result, std::span<const std::size_t> terms, Side side) const {
  double total = 0;
  double magnitude = 0;
  for (const std::size_t term : terms) {
    if (side == Side::allfold && values_[term] == fill_) return result == *fill_;
    total += values_[term];
    magnitude += std::abs(values_[term]);
  }
  const auto additions = static_cast<double>(terms.size() - 1);
  const double bound = side == Side::allfold ? bound_ : 0;
  if (std::isnan(magnitude)) return std::isnan(result);
  // Whether such a sum overflows depends on its order.
  if (additions > 0 && magnitude + bound >= largest_) return true;
  if (result == total) return true;
  return std::abs(result - total) <= bound + additions * epsilon_ * (magnitude + bound);
}

}  // namespace allfold::cli::bench
