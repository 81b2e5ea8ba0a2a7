#include "cli/fold_plan.hpp"

#include <limits>

#include "cli/arguments.hpp"
#include "core/op.hpp"
#include "io/cell_types.hpp"
#include "io/fill_value.hpp"

namespace allfold::cli {
namespace {

bool is_logical(BuiltinOp op) { return op == logical_and || op == logical_or || op == logical_xor; }

/// On bool, the ordering and bitwise ops are logical ones under other names.
BuiltinOp for_booleans(BuiltinOp op) {
  if (op == min || op == bit_and) return logical_and;
  if (op == max || op == bit_or) return logical_or;
  return op == bit_xor ? logical_xor : op;
}

Scalar working_type(FoldOp op, Scalar type) {
  if (op.statistic != Statistic::none && !io::is_inexact(type)) return Scalar::float64;
  if (op.builtin == sum || op.builtin == prod) return io::widened(type);
  return is_logical(op.builtin) ? Scalar::boolean : type;
}

template <class T>
T identity_for(BuiltinOp op) {
  const bool seeks_low = op == min || op == minloc;
  const bool seeks_high = op == max || op == maxloc;
  if constexpr (std::is_integral_v<T>) {
    if (seeks_low) return std::numeric_limits<T>::max();
    if (seeks_high) return std::numeric_limits<T>::min();
    if (op == bit_and) return io::cell_from<T>(-1);
  } else if (seeks_low || seeks_high) {
    const float infinity = std::numeric_limits<float>::infinity();
    return io::cell_from<T>(seeks_low ? infinity : -infinity);
  }
  return io::cell_from<T>(op == prod || op == logical_and ? 1 : 0);
}

}  // namespace

FoldOp parse_fold_op(std::string_view name) {
  if (name == "mean") return {sum, Statistic::mean};
  if (name == "var") return {sum, Statistic::variance};
  if (name == "std") return {sum, Statistic::deviation};
  const std::optional<BuiltinOp> op = builtin_op_named(name);
  if (!op || !Op{*op}.commutes()) {
    fail(ErrorCode::invalid_op, "--op is '{}', but must be {}", name, fold_op_names);
  }
  return {*op};
}

FoldPlan plan_fold(FoldOp op, Scalar type, const std::optional<io::Cells>& given_fill,
                   const std::optional<io::Cells>& files_fill) {
  if (type == Scalar::boolean) op.builtin = for_booleans(op.builtin);
  FoldPlan plan{.op = op, .working = working_type(op, type)};
  if (op.is_spread() && plan.working != Scalar::float64) {
    fail(ErrorCode::invalid_op, "std and var do not support the files' type, {}",
         traits_of(type).name);
  }
  if (!is_valid(plan.element()) || !supports(op.builtin, plan.element())) {
    fail(ErrorCode::invalid_op, "op {} does not support the files' type, {}", name_of(op.builtin),
         traits_of(type).name);
  }

  plan.fill = given_fill ? given_fill : files_fill;
  // A result of bool could not hold the fill value.
  const bool keeps_type = is_logical(op.builtin) ? plan.fill.has_value() : io::is_inexact(type);
  plan.result = keeps_type ? type : plan.working;
  plan.identity.reset(plan.working, Count{1});
  io::visit_cell_type(plan.working, [&]<class T>(T) {
    plan.identity.as<T>().front() = identity_for<T>(op.builtin);
  });
  if (given_fill) {
    io::Cells spare;
    io::convert(*plan.fill, plan.result, spare);
  } else if (files_fill && plan.result != type) {
    // A sum of small integers could well equal their fill value.
    plan.fill = io::default_fill_value(plan.result);
  }
  return plan;
}

}  // namespace allfold::cli
