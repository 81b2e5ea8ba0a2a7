#include "core/op.hpp"

#include <array>

namespace allfold {
namespace {

constexpr unsigned bit(Family family) { return 1U << static_cast<unsigned>(family); }

constexpr unsigned integers = bit(Family::signed_integer) | bit(Family::unsigned_integer);
constexpr unsigned reals = integers | bit(Family::floating);
constexpr unsigned numbers = reals | bit(Family::complex);
constexpr unsigned truths = integers | bit(Family::boolean);
constexpr unsigned bit_fields = integers | bit(Family::byte);
constexpr unsigned pairs = 1U << 31;
constexpr unsigned anything = ~0U;

struct OpTraits {
  std::string_view name;
  unsigned takes;
};

/// One row for each `BuiltinOp`, in its order.
constexpr std::array<OpTraits, builtin_op_count> op_table{{
    {"sum", numbers},
    {"prod", numbers},
    {"min", reals},
    {"max", reals},
    {"logical_and", truths},
    {"logical_or", truths},
    {"logical_xor", truths},
    {"bit_and", bit_fields},
    {"bit_or", bit_fields},
    {"bit_xor", bit_fields},
    {"minloc", pairs},
    {"maxloc", pairs},
    {"replace", anything},
    {"no_op", anything},
}};

void require_usable(const UserOp& op, const Layout& layout) {
  if (!op.apply) fail(ErrorCode::invalid_op, "the user op has no function");
  if (op.max_count == 0) fail(ErrorCode::invalid_op, "the user op's max_count is 0");
  if (op.item_extent != 0 && std::cmp_not_equal(op.item_extent, layout.extent().value())) {
    fail(ErrorCode::invalid_op, "the user op takes items of {} bytes, but the type's extent is {}",
         op.item_extent, layout.extent().value());
  }
}

void require_support(BuiltinOp op, Element element) {
  if (!supports(op, element)) {
    fail(ErrorCode::invalid_op, "op {} does not support type {}", name_of(op), name_of(element));
  }
}

}  // namespace

std::string_view name_of(Op op) {
  return op.is_builtin() ? op_table.at(static_cast<std::size_t>(op.builtin())).name : "user op";
}

std::optional<BuiltinOp> builtin_op_named(std::string_view name) {
  for (std::size_t row = 0; row < op_table.size(); ++row) {
    if (op_table[row].name == name) return static_cast<BuiltinOp>(row);
  }
  return std::nullopt;
}

bool supports(BuiltinOp op, Element element) {
  const unsigned kind = element.is_pair() ? pairs : bit(traits_of(element.value).family);
  return (op_table[static_cast<std::size_t>(op)].takes & kind) != 0;
}

void require_support(Op op, const Layout& layout) {
  if (!op.is_builtin()) {
    require_usable(op.user(), layout);
  } else if (op.builtin() > no_op) {
    fail(ErrorCode::invalid_op, "op {} is not a built-in op", static_cast<int>(op.builtin()));
  } else if (const auto element = layout.uniform_element()) {
    require_support(op.builtin(), *element);
  } else {
    for (const Element member : layout.mixed_elements()) require_support(op.builtin(), member);
  }
}

}  // namespace allfold
