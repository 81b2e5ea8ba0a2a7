#pragma once

#include <optional>
#include <string_view>

#include "allfold/op.hpp"
#include "core/layout.hpp"

namespace allfold {

inline constexpr std::size_t builtin_op_count = static_cast<std::size_t>(BuiltinOp::no_op) + 1;

/// A built-in op, or a reference to a user's op that must outlive it.
class Op {
 public:
  constexpr Op(BuiltinOp builtin) : builtin_{builtin} {}
  constexpr Op(const UserOp& user) : user_{&user} {}
  Op(UserOp&&) = delete;

  [[nodiscard]] constexpr bool is_builtin() const { return user_ == nullptr; }
  [[nodiscard]] constexpr bool is(BuiltinOp op) const { return is_builtin() && builtin_ == op; }
  [[nodiscard]] constexpr BuiltinOp builtin() const { return builtin_; }
  [[nodiscard]] constexpr const UserOp& user() const { return *user_; }
  [[nodiscard]] constexpr bool commutes() const {
    return is_builtin() ? builtin_ != replace && builtin_ != no_op : user_->commutes;
  }

 private:
  BuiltinOp builtin_ = no_op;
  const UserOp* user_ = nullptr;
};

/// The enumerator's name, or "user op".
std::string_view name_of(Op op);
std::optional<BuiltinOp> builtin_op_named(std::string_view name);

bool supports(BuiltinOp op, Element element);

/// Throws `invalid_op` unless `op` can combine items of `layout`.
void require_support(Op op, const Layout& layout);

}  // namespace allfold
