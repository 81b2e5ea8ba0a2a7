#include "cli/input_files.hpp"

#include <algorithm>

#include "io/fill_value.hpp"

namespace allfold::cli {
namespace {

std::unique_ptr<io::ArrayReader> open_reader(const std::string& path, const InputOptions& options) {
  const auto raw = options.dtype ? std::optional{io::parse_dtype(*options.dtype)} : std::nullopt;
  return io::open_array(path, raw, options.variable);
}

bool is_single_or_double(Scalar type) { return type == Scalar::float32 || type == Scalar::float64; }

/// About how often each chunk is decoded, if the array is read in boxes of that shape.
double decodings(const io::Shape& shape, const io::Shape& chunk, const io::Shape& box) {
  double times = 1;
  for (std::size_t axis = 0; axis < chunk.size(); ++axis) {
    if (box[axis] >= shape[axis] || box[axis] % chunk[axis] == 0) continue;
    times *= 1 + static_cast<double>(std::min(chunk[axis], shape[axis])) /
                     static_cast<double>(box[axis]);
  }
  return times;
}

}  // namespace

std::unique_ptr<io::ArrayReader> open_input(const std::string& path, const InputOptions& options) {
  auto reader = open_reader(path, options);
  if (reader->prepare_to_read_in_order()) return reader;
  const io::Tiling tiles{reader->info().shape, {.c = true}, Count{std::size_t{1} << 18}};
  return io::spool(*reader, tiles.tile(), std::make_shared<io::SpoolFile>());
}

InputFiles::InputFiles(const ReduceOptions& options, const std::optional<std::string>& variable,
                       int rank, int ranks)
    : paths_{options.inputs}, reading_{options.reading} {
  reading_.variable = variable;
  model_ = open(0);
  first_ = model_->info();
  first_chunk_ = model_->chunk();
  first_fill_ = model_->fill();
  if (options.over) {
    folded_axis_ =
        io::about_file(paths_.front(), [&] { return model_->axis_named(*options.over); });
  }
  const auto start_of = [&](std::size_t share) {
    return (share * paths_.size() + ranks - 1) / ranks;
  };
  begin_ = start_of(rank);
  survey_.chunk.resize(first_.shape.size());
  end_ = start_of(rank + 1);
}

std::unique_ptr<io::ArrayReader> InputFiles::open(std::size_t position) const {
  return open_reader(paths_[position], reading_);
}

void InputFiles::check(std::size_t position) {
  auto reader = open(position);
  Input& input = files_.emplace_back();
  input.array = reader->info();
  if (position != 0) input.alignment = reader->alignment_to(*model_, folded_axis_);
  require_like_first(position, input);
  if (reading_.fill) input.given_fill = io::parse_fill_value(*reading_.fill, input.array.type);

  (input.array.order == io::Order::c ? survey_.has_c_order : survey_.has_fortran_order) = 1;
  if (input.array.type == Scalar::float64) survey_.has_float64 = 1;
  if (input.given_fill || reader->fill()) survey_.has_gaps = 1;
  survey_.most_layers = std::max(survey_.most_layers, layers_of(position));
  if (const io::Shape chunk = reader->chunk(); !chunk.empty()) {
    std::ranges::transform(survey_.chunk, input.alignment.aligned(chunk), survey_.chunk.begin(),
                           std::ranges::max);
  }
  input.reader = std::move(reader);
}

void InputFiles::require_like_first(std::size_t position, const Input& input) const {
  const io::ArrayInfo& array = input.array;
  io::Shape shape = array.shape;
  if (shape.size() == first_.shape.size()) {
    shape = input.alignment.aligned(shape);
    if (folded_axis_) shape[*folded_axis_] = first_.shape[*folded_axis_];
  }
  if (shape != first_.shape) {
    fail(ErrorCode::io, "{} has shape {}, but {} has shape {}", paths_[position],
         io::to_string(array.shape), paths_.front(), io::to_string(first_.shape));
  }
  if (array.type != first_.type &&
      !(is_single_or_double(array.type) && is_single_or_double(first_.type))) {
    fail(ErrorCode::io, "{} has dtype {}, but {} has dtype {}", paths_[position],
         traits_of(array.type).name, paths_.front(), traits_of(first_.type).name);
  }
}

void InputFiles::leave(std::size_t position, bool is_needed_again) {
  Input& input = files_[position - begin_];
  if (!input.reader || input.is_spooled) return;
  const bool is_kept =
      is_needed_again && input.reader->has_cache() && position - begin_ < most_kept_open;
  if (!is_kept) input.reader.reset();
}

std::size_t InputFiles::layers_of(std::size_t position) const {
  const Input& input = files_[position - begin_];
  return folded_axis_ ? input.alignment.aligned(input.array.shape)[*folded_axis_] : 1;
}

void InputFiles::expect_boxes(io::Shape shape, bool mixes_orders) {
  model_.reset();
  box_shape_ = std::move(shape);
  mixes_orders_ = mixes_orders;
}

void InputFiles::spool_if_unsuited(Input& input) {
  constexpr double most_decodings = 3;
  const io::Shape& shape = input.array.shape;
  const io::Shape box =
      input.alignment.source_of({io::Shape(shape.size()), box_shape_}, shape).shape;
  const io::Shape chunk = input.reader->chunk();
  // A compressed file without chunks is one stream, which boxes for both orders cut across.
  const bool is_unsuited = chunk.empty()
                               ? mixes_orders_ && input.reader->has_cache() && box != shape
                               : decodings(shape, chunk, box) > most_decodings;
  if (!is_unsuited) return;
  if (!spool_) spool_ = std::make_shared<io::SpoolFile>();
  input.reader = io::spool(*input.reader, box, spool_);
  input.is_spooled = true;
}

io::Cells& InputFiles::read(std::size_t position, const io::Box& box) {
  Input& input = files_[position - begin_];
  if (!input.reader) {
    input.reader = open(position);
    if (input.reader->info() != input.array) {
      fail(ErrorCode::io, "{}: the file was replaced while it was being read", paths_[position]);
    }
  }
  if (!input.is_spooled) spool_if_unsuited(input);

  const io::Box source = input.alignment.source_of(box, input.array.shape);
  cells_.reset(input.array.type, io::cell_count(box.shape));
  input.reader->read(source, cells_.bytes());
  arrange(input, source, box);
  missing_.assign(cells_.count().value(), 0);
  for (const auto& fill : {input.given_fill, input.reader->fill()}) {
    if (fill) io::flag_missing(cells_, *fill, missing_);
  }
  return cells_;
}

void InputFiles::arrange(const Input& input, const io::Box& source, const io::Box& box) {
  input.alignment.rearrange(source.shape, cells_, spare_);
  if (input.array.order != first_.order) {
    spare_.reset(cells_.type(), cells_.count());
    io::switch_order({cells_.type(), box.shape, input.array.order}, cells_.bytes(), spare_.bytes());
    std::swap(cells_, spare_);
  }
  if (!folded_axis_) return;
  const auto folded = box.shape.begin() + narrow<std::ptrdiff_t>(*folded_axis_);
  std::size_t slower = io::cell_count({box.shape.begin(), folded}).value();
  std::size_t faster = io::cell_count({folded + 1, box.shape.end()}).value();
  if (first_.order == io::Order::fortran) std::swap(slower, faster);
  if (slower == 1 || *folded == 1) return;
  using Axes = std::vector<io::Alignment::Axis>;
  if (faster == 1)
    return io::Alignment{Axes{{1}, {0}}}.rearrange({slower, *folded}, cells_, spare_);
  io::Alignment{Axes{{1}, {0}, {2}}}.rearrange({slower, *folded, faster}, cells_, spare_);
}

void InputFiles::rest() {
  for (Input& input : files_) {
    input.reader.reset();
    input.is_spooled = false;
  }
  spool_.reset();
  cells_ = spare_ = {};
  missing_ = io::Mask{};
}

}  // namespace allfold::cli
