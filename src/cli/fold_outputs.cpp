#include "cli/fold_outputs.hpp"

#include <algorithm>

#include "io/fill_value.hpp"
#include "io/format.hpp"
#include "io/netcdf/netcdf.hpp"
#include "io/pending_file.hpp"

namespace allfold::cli {
namespace {

bool names_netcdf(const std::string& path) {
  return io::format_named_by(path) == io::Format::netcdf;
}

std::string sources_of(std::span<const FoldOutputs::Array> arrays) {
  std::string names;
  for (const auto& array : arrays) names += (names.empty() ? "" : ", ") + array.variable.source;
  return names;
}

std::string history_of(const ReduceOptions& options, const std::string& variables) {
  return fmt::format(
      "allfold reduce: {} of {} over {}{} files, from {} to {}{}", options.op, variables,
      options.over ? *options.over + " in " : "", options.inputs.size(), options.inputs.front(),
      options.inputs.back(),
      options.bound.absolute ? fmt::format(", within {}", *options.bound.absolute) : "");
}

void drop_axis(io::Shape& shape, std::optional<std::size_t> axis) {
  if (axis) shape.erase(shape.begin() + narrow<std::ptrdiff_t>(*axis));
}

/// The name that CF has for the op, or none.
std::string cell_method_of(FoldOp op) {
  if (op.statistic == Statistic::variance) return "variance";
  if (op.statistic == Statistic::deviation) return "standard_deviation";
  if (op.builtin == sum) return op.is_mean() ? "mean" : "sum";
  if (op.builtin == min || op.builtin == minloc) return "minimum";
  return op.builtin == max || op.builtin == maxloc ? "maximum" : "";
}

}  // namespace

FoldOutputs::FoldOutputs(const ReduceOptions& options, FoldOp op, std::vector<Array> arrays,
                         std::vector<std::string> copied)
    : options_{options}, op_{op}, arrays_{std::move(arrays)}, copied_{std::move(copied)} {
  for (const std::string& input : options.inputs) {
    io::refuse_to_replace(input, options.output);
    if (options.index_output) io::refuse_to_replace(input, *options.index_output);
  }
  if ((options.deflate_level > 0 || options.filter) && !names_netcdf(options.output)) {
    fail(ErrorCode::invalid_argument, "{} needs a netCDF output, not {}",
         options.filter ? "--filter" : "--deflate", options.output);
  }
  for (Array& array : arrays_) {
    const Scalar type = array.variable.array.type;
    if (options.fill_output) {
      array.variable.fill = io::parse_fill_value(*options.fill_output, type);
    } else if (!array.variable.source.empty() && type != Scalar::boolean &&
               names_netcdf(options.output)) {
      array.other_fills = io::spare_fill_values(type);
      if (io::cell_size(type) != Bytes{1}) array.implied_fill = io::default_fill_value(type);
    }
  }
  create_files();
}

std::unique_ptr<io::ArrayWriter> FoldOutputs::create(const std::string& path, bool is_index) const {
  std::vector<io::ResultVariable> variables;
  for (const Array& array : arrays_) {
    variables.push_back(array.variable);
    if (!is_index) continue;
    variables.back().array.type = Scalar::int64;
    variables.back().fill = io::cell_holding(-1, Scalar::int64);
  }
  if (names_netcdf(path) && !variables.front().source.empty()) {
    return io::create_netcdf(
        path, {.sources = options_.inputs,
               .variables = std::move(variables),
               .copied = is_index ? std::vector<std::string>{} : copied_,
               .over = options_.over,
               .history = history_of(options_, sources_of(arrays_)),
               .method = is_index ? "" : cell_method_of(op_),
               .is_index = is_index,
               .deflate_level = options_.deflate_level,
               .error_bound = options_.filter ? options_.bound.absolute : std::nullopt});
  }
  if (variables.size() > 1) {
    fail(ErrorCode::invalid_argument,
         "{} can hold one variable: name it *.nc, or give --var NAME once. The variables are: {}",
         path, sources_of(arrays_));
  }
  drop_axis(variables.front().array.shape, arrays_.front().folded_axis);
  return io::create_array(path, variables.front().array);
}

void FoldOutputs::create_files() {
  values_ = create(options_.output, false);
  if (options_.index_output) indices_ = create(*options_.index_output, true);
}

void FoldOutputs::write(std::size_t number, const io::Box& box, FoldResult& result) {
  for (; current_ < number; ++current_) {
    values_->next_array();
    if (indices_) indices_->next_array();
  }
  const Array& array = arrays_[current_];
  const std::optional<io::Cells>& fill = array.variable.fill;
  if (const auto& marker = fill ? fill : array.implied_fill) keep_off_fill(result, *marker);
  if (fill && !result.missing.empty()) io::overwrite(result.values, result.missing, *fill);
  store(*values_, options_.output, box, result.values);
  if (indices_) store(*indices_, *options_.index_output, box, result.indices);
}

void FoldOutputs::store(io::ArrayWriter& writer, const std::string& path, io::Box box,
                        const io::Cells& cells) const {
  if (!names_netcdf(path)) {
    drop_axis(box.start, arrays_[current_].folded_axis);
    drop_axis(box.shape, arrays_[current_].folded_axis);
  }
  writer.write(box, cells.bytes());
}

void FoldOutputs::keep_off_fill(FoldResult& result, const io::Cells& fill) {
  // A NaN that arithmetic gave is no real value, so it may pass for a fill value of NaN.
  if (io::holds_nan(fill)) return;
  taken_for_missing_.assign(result.values.count().value(), 0);
  io::flag_missing(result.values, fill, taken_for_missing_);
  std::uint8_t is_any_taken = 0;
  const std::uint8_t* is_missing = result.missing.empty() ? nullptr : result.missing.data();
  for (std::uint8_t& is_taken : taken_for_missing_) {
    if (is_missing != nullptr) is_taken = is_taken > *is_missing++ ? 1 : 0;
    is_any_taken |= is_taken;
  }
  if (is_any_taken == 0) return;

  std::vector<io::Cells>& other_fills = arrays_[current_].other_fills;
  std::erase_if(other_fills, [&](const io::Cells& other) {
    return std::ranges::equal(other.bytes(), fill.bytes());
  });
  if (!other_fills.empty()) {
    needs_another_fill_ = true;
  } else if (const auto beside = io::value_beside(fill)) {
    io::overwrite(result.values, taken_for_missing_, *beside);
  } else {
    fail(ErrorCode::invalid_argument,
         "{}: a cell of the result is {}, which would mark it as missing. Name another fill value "
         "with --fill-out",
         options_.output, io::to_string(fill));
  }
}

void FoldOutputs::start_again() {
  values_.reset();
  indices_.reset();
  arrays_[current_].variable.fill = arrays_[current_].other_fills.front();
  current_ = 0;
  needs_another_fill_ = false;
  create_files();
}

void FoldOutputs::publish() {
  values_->finish();
  if (indices_) indices_->finish();
  values_->publish();
  if (indices_) indices_->publish();
}

}  // namespace allfold::cli
