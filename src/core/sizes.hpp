#pragma once

#include <compare>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>

#include "core/error.hpp"

namespace allfold {

template <class To, class From>
[[noreturn, gnu::cold, gnu::noinline]] void fail_narrowing(From value, const char* what) {
  fail(ErrorCode::overflow, "{} is {}, outside the range {} to {}", what, value,
       std::numeric_limits<To>::min(), std::numeric_limits<To>::max());
}

/// The one way to narrow an integer or change its signedness.
template <std::integral To, std::integral From>
constexpr To narrow(From value, const char* what = "a size") {
  if (!std::in_range<To>(value)) fail_narrowing<To>(value, what);
  return static_cast<To>(value);
}

/// Takes its operands by value, so that the caller's can stay in registers.
template <class Left, class Right>
[[noreturn, gnu::cold, gnu::noinline]] void fail_overflow(Left left, const char* operation,
                                                          Right right, const char* kind) {
  fail(ErrorCode::overflow, "{} {} {} overflows {}", left, operation, right, kind);
}

/// A 64-bit quantity of one kind. Its arithmetic throws where an integer's would wrap.
template <class Kind, std::integral Integer>
class Quantity {
 public:
  constexpr Quantity() = default;
  explicit constexpr Quantity(Integer value) : value_{value} {}

  [[nodiscard]] constexpr Integer value() const { return value_; }
  [[nodiscard]] constexpr bool is_zero() const { return value_ == 0; }

  friend constexpr auto operator<=>(Quantity, Quantity) = default;

  friend constexpr Quantity operator+(Quantity left, Quantity right) {
    Integer result{};
    if (__builtin_add_overflow(left.value_, right.value_, &result)) {
      fail_overflow(left.value_, "+", right.value_, Kind::name);
    }
    return Quantity{result};
  }

  friend constexpr Quantity operator-(Quantity left, Quantity right) {
    Integer result{};
    if (__builtin_sub_overflow(left.value_, right.value_, &result)) {
      fail_overflow(left.value_, "-", right.value_, Kind::name);
    }
    return Quantity{result};
  }

  [[nodiscard]] constexpr Quantity times(std::size_t factor) const {
    Integer result{};
    if (__builtin_mul_overflow(factor, value_, &result)) {
      fail_overflow(factor, "times", value_, Kind::name);
    }
    return Quantity{result};
  }

  constexpr Quantity& operator+=(Quantity other) { return *this = *this + other; }
  constexpr Quantity& operator-=(Quantity other) { return *this = *this - other; }

 private:
  Integer value_{};
};

struct CountKind {
  static constexpr const char* name = "a 64-bit count";
};
struct BytesKind {
  static constexpr const char* name = "a 64-bit byte size";
};
struct OffsetKind {
  static constexpr const char* name = "a 64-bit byte offset";
};

/// A number of items or elements.
using Count = Quantity<CountKind, std::size_t>;
/// An amount of payload, holes not counted.
using Bytes = Quantity<BytesKind, std::size_t>;
/// A signed distance in memory: a displacement, a stride or an extent.
using Offset = Quantity<OffsetKind, std::int64_t>;

template <class Kind, class Integer>
constexpr Quantity<Kind, Integer> operator*(Count count, Quantity<Kind, Integer> each) {
  return each.times(count.value());
}

/// How many whole `each` fit in `total`.
constexpr Count operator/(Bytes total, Bytes each) { return Count{total.value() / each.value()}; }

constexpr Offset to_offset(Bytes bytes) {
  return Offset{narrow<std::int64_t>(bytes.value(), "a byte size")};
}

constexpr Bytes to_bytes(Offset offset) {
  return Bytes{narrow<std::size_t>(offset.value(), "a byte span")};
}

/// `base + offset`, in integers: `base` may be MPI_BOTTOM or lie outside any allocation.
inline std::byte* displace(void* base, Offset offset) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<std::byte*>(reinterpret_cast<std::uintptr_t>(base) +
                                      static_cast<std::uintptr_t>(offset.value()));
}

inline const std::byte* displace(const void* base, Offset offset) {
  return displace(const_cast<void*>(base), offset);
}

}  // namespace allfold
