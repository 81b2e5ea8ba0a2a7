#include "cli/input_files.hpp"

namespace allfold::cli {

InputFiles::InputFiles(const ReduceOptions& options, int rank, int ranks)
    : paths_{options.inputs},
      raw_{options.dtype ? std::optional{io::parse_dtype(*options.dtype)} : std::nullopt},
      first_{io::open_array(paths_.front(), raw_)->info()} {
  const auto start_of = [&](std::size_t share) {
    return (share * paths_.size() + ranks - 1) / ranks;
  };
  begin_ = start_of(rank);
  end_ = start_of(rank + 1);
  for (std::size_t position = begin_; position < end_; ++position) {
    (open(position)->info().order == io::Order::c ? orders_.c : orders_.fortran) = true;
  }
}

std::unique_ptr<io::ArrayReader> InputFiles::open(std::size_t position) const {
  auto reader = io::open_array(paths_[position], raw_);
  const io::ArrayInfo& array = reader->info();
  if (array.shape != first_.shape) {
    fail(ErrorCode::io, "{} has shape {}, but {} has shape {}", paths_[position],
         io::to_string(array.shape), paths_.front(), io::to_string(first_.shape));
  }
  if (array.type != first_.type) {
    fail(ErrorCode::io, "{} has dtype {}, but {} has dtype {}", paths_[position],
         traits_of(array.type).name, paths_.front(), traits_of(first_.type).name);
  }
  return reader;
}

io::Cells& InputFiles::read(std::size_t position, const io::Box& box) {
  const auto reader = open(position);
  cells_.reset(first_.type, io::cell_count(box.shape));
  reader->read(box, cells_.bytes());
  if (const io::Order order = reader->info().order; order != first_.order) {
    spare_.reset(cells_.type(), cells_.count());
    io::switch_order({first_.type, box.shape, order}, cells_.bytes(), spare_.bytes());
    std::swap(cells_, spare_);
  }
  return cells_;
}

}  // namespace allfold::cli
