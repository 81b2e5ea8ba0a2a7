#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "allfold/op.hpp"
#include "io/cells.hpp"

namespace allfold::cli {

enum class Statistic : std::uint8_t { none, mean, variance, deviation };

/// What --op names: a built-in op that commutes, or a statistic.
struct FoldOp {
  BuiltinOp builtin = sum;
  Statistic statistic = Statistic::none;

  [[nodiscard]] bool is_mean() const { return statistic == Statistic::mean; }
  [[nodiscard]] bool is_spread() const { return statistic > Statistic::mean; }
  [[nodiscard]] bool locates() const { return builtin == minloc || builtin == maxloc; }
};

FoldOp parse_fold_op(std::string_view name);

/// How files of one type are folded. Result types follow NumPy's.
struct FoldPlan {
  FoldOp op;
  Scalar working = Scalar::none;  ///< The type that cells are combined in.
  Scalar result = Scalar::none;
  io::Cells identity;  ///< Stands in for a missing cell, and for a rank that has no files.
  /// Of the result's type. Without it, no cell is missing in the first file, or so in the result.
  std::optional<io::Cells> fill;

  [[nodiscard]] Element element() const {
    return {working, op.locates() ? Scalar::int64 : Scalar::none};
  }
};

/// Throws if the op does not suit the type.
FoldPlan plan_fold(FoldOp op, Scalar type, const std::optional<io::Cells>& given_fill,
                   const std::optional<io::Cells>& files_fill);

}  // namespace allfold::cli
