#include "cli/input_files.hpp"

#include "io/fill_value.hpp"

namespace allfold::cli {

std::unique_ptr<io::ArrayReader> open_input(const std::string& path, const InputOptions& options) {
  const auto raw = options.dtype ? std::optional{io::parse_dtype(*options.dtype)} : std::nullopt;
  return io::open_array(path, raw, options.variable);
}

InputFiles::InputFiles(const ReduceOptions& options, int rank, int ranks)
    : paths_{options.inputs}, reading_{options.reading} {
  const auto reader = open_input(paths_.front(), reading_);
  first_ = reader->info();
  first_fill_ = reader->fill();
  if (reading_.fill) given_fill_ = io::parse_fill_value(*reading_.fill, first_.type);
  const auto start_of = [&](std::size_t share) {
    return (share * paths_.size() + ranks - 1) / ranks;
  };
  begin_ = start_of(rank);
  end_ = start_of(rank + 1);
  has_gaps_ = given_fill_ || first_fill_;
  for (std::size_t position = begin_; position < end_; ++position) {
    const auto other = open_input(paths_[position], reading_);
    alignments_.push_back(position == 0 ? io::Alignment{} : other->alignment_to(*reader));
    require_like_first(position, other->info());
    (other->info().order == io::Order::c ? orders_.c : orders_.fortran) = true;
    has_gaps_ = has_gaps_ || other->fill();
  }
}

void InputFiles::require_like_first(std::size_t position, const io::ArrayInfo& array) const {
  if (array.shape.size() != first_.shape.size() ||
      alignments_[position - begin_].aligned(array.shape) != first_.shape) {
    fail(ErrorCode::io, "{} has shape {}, but {} has shape {}", paths_[position],
         io::to_string(array.shape), paths_.front(), io::to_string(first_.shape));
  }
  if (array.type != first_.type) {
    fail(ErrorCode::io, "{} has dtype {}, but {} has dtype {}", paths_[position],
         traits_of(array.type).name, paths_.front(), traits_of(first_.type).name);
  }
}

io::Cells& InputFiles::read(std::size_t position, const io::Box& box) {
  constexpr std::size_t most_kept = 8;
  auto kept = kept_.extract(position);
  auto reader = kept ? std::move(kept.mapped()) : open_input(paths_[position], reading_);
  require_like_first(position, reader->info());  // It may have been replaced meanwhile.
  const io::Alignment& alignment = alignments_[position - begin_];
  const io::Box source = alignment.source_of(box, reader->info().shape);
  cells_.reset(first_.type, io::cell_count(box.shape));
  reader->read(source, cells_.bytes());
  alignment.rearrange(source.shape, cells_, spare_);
  if (const io::Order order = reader->info().order; order != first_.order) {
    spare_.reset(cells_.type(), cells_.count());
    io::switch_order({first_.type, box.shape, order}, cells_.bytes(), spare_.bytes());
    std::swap(cells_, spare_);
  }
  missing_.assign(cells_.count().value(), 0);
  for (const auto& fill : {given_fill_, reader->fill()}) {
    if (fill) io::flag_missing(cells_, *fill, missing_);
  }
  if (reader->has_cache() && kept_.size() < most_kept) kept_.emplace(position, std::move(reader));
  return cells_;
}

}  // namespace allfold::cli
