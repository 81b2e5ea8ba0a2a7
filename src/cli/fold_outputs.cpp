#include "cli/fold_outputs.hpp"

#include <algorithm>

#include "io/fill_value.hpp"
#include "io/format.hpp"
#include "io/pending_file.hpp"

namespace allfold::cli {
namespace {

std::optional<io::Description> describe_result(const ReduceOptions& options) {
  if (!options.reading.variable) return std::nullopt;
  return io::Description{
      .sources = options.inputs,
      .variable = *options.reading.variable,
      .history =
          fmt::format("allfold reduce: {} of {} over {} files, from {} to {}", options.op,
                      *options.reading.variable, options.inputs.size(), options.inputs.front(),
                      options.inputs.back()) +
          (options.bound.absolute ? fmt::format(", within {}", *options.bound.absolute) : "")};
}

/// The name that CF has for the op, or none.
std::string cell_method_of(FoldOp op) {
  if (op.builtin == sum) return op.is_mean ? "mean" : "sum";
  if (op.builtin == min || op.builtin == minloc) return "minimum";
  return op.builtin == max || op.builtin == maxloc ? "maximum" : "";
}

}  // namespace

FoldOutputs::FoldOutputs(const ReduceOptions& options, io::ArrayInfo array, const FoldPlan& plan)
    : options_{options},
      array_{std::move(array)},
      method_{cell_method_of(plan.op)},
      fill_{plan.fill} {
  array_.type = plan.result;
  for (const std::string& input : options.inputs) {
    io::refuse_to_replace(input, options.output);
    if (options.index_output) io::refuse_to_replace(input, *options.index_output);
  }
  if (options.fill_output) {
    fill_ = io::parse_fill_value(*options.fill_output, array_.type);
  } else if (options.reading.variable && array_.type != Scalar::boolean &&
             io::format_named_by(options.output) == io::Format::netcdf) {
    other_fills_ = io::spare_fill_values(array_.type);
    if (io::cell_size(array_.type) != Bytes{1}) implied_fill_ = io::default_fill_value(array_.type);
  }
  create_files();
}

void FoldOutputs::create_files() {
  std::optional<io::Description> description = describe_result(options_);
  if (description) {
    description->fill = fill_;
    description->method = method_;
  }
  values_ = io::create_array(options_.output, array_, description);
  if (!options_.index_output) return;
  if (description) {
    description->fill = io::cell_holding(-1, Scalar::int64);
    description->method.clear();
    description->is_index = true;
  }
  indices_ = io::create_array(*options_.index_output, {Scalar::int64, array_.shape, array_.order},
                              description);
}

void FoldOutputs::write(const io::Box& box, FoldResult& result) {
  if (const auto& marker = fill_ ? fill_ : implied_fill_) keep_off_fill(result, *marker);
  if (fill_ && !result.missing.empty()) io::overwrite(result.values, result.missing, *fill_);
  values_->write(box, result.values.bytes());
  if (indices_) indices_->write(box, result.indices.bytes());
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

  std::erase_if(other_fills_, [&](const io::Cells& other) {
    return std::ranges::equal(other.bytes(), fill.bytes());
  });
  if (!other_fills_.empty()) {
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
  fill_ = other_fills_.front();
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
