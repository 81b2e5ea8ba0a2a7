#pragma once

#include <concepts>

#include "allfold/handles.hpp"
#include "allfold/options.hpp"
#include "core/call.hpp"
#include "core/function_ref.hpp"
#include "engine/route.hpp"

/// Arguments as a front door got them. Those that are insignificant on a rank may be garbage, so
/// nothing is read or checked until it is asked for.
namespace allfold::mpi {

using engine::Reason;

/// A count or a displacement of any integer type.
class Integer {
 public:
  template <std::integral T>
  Integer(T value)
      : bits_{static_cast<std::uint64_t>(value)}, is_negative_{std::cmp_less(value, 0)} {}

  /// A negative number gives a huge one.
  [[nodiscard]] std::uint64_t bits() const { return bits_; }
  [[nodiscard]] bool is_negative() const { return is_negative_; }
  [[nodiscard]] std::int64_t as_signed() const {
    return is_negative_ ? static_cast<std::int64_t>(bits_)
                        : narrow<std::int64_t>(bits_, "a displacement");
  }
  [[nodiscard]] Count as_count(const char* name = "count") const {
    if (is_negative_)
      fail(ErrorCode::invalid_count, "{} is {}, but must not be negative", name, as_signed());
    return Count{bits_};
  }

 private:
  std::uint64_t bits_;
  bool is_negative_;
};

/// An array with one integer for each rank.
class Integers {
 public:
  Integers() = default;
  template <std::integral T>
  Integers(const T* values)
      : values_{values}, read_{[](const void* array, int index) {
          return Integer{static_cast<const T*>(array)[index]};
        }} {}

  /// False if the function has no such argument.
  [[nodiscard]] bool is_given() const { return read_ != nullptr; }
  [[nodiscard]] bool is_null() const { return values_ == nullptr; }
  [[nodiscard]] Integer operator[](int rank) const { return read_(values_, rank); }

 private:
  const void* values_ = nullptr;
  Integer (*read_)(const void*, int) = nullptr;
};

/// One count, or for a `v` form one for each rank.
struct Amount {
  Integer count = 0;
  Integers counts;
  Integers displacements;  ///< If not given, the shares follow each other.

  [[nodiscard]] bool varies() const { return counts.is_given(); }
  /// Checks the counts. `total` becomes their sum.
  [[nodiscard]] Shares shares(int ranks, Count& total) const {
    if (varies()) return listed_shares(ranks, total);
    total = count.as_count().times(ranks);
    return Shares{count.as_count()};
  }
  [[nodiscard]] Shares listed_shares(int ranks, Count& total) const;

  /// Whether `listed_shares` would give these.
  [[nodiscard, gnu::always_inline]] bool lists(const Shares& shares) const {
    if (counts.is_null() || (displacements.is_given() && displacements.is_null())) return false;
    std::uint64_t next = 0;
    int rank = 0;
    for (const auto& [length, first] : shares.listed()) {
      if (displacements.is_given()) next = displacements[rank].bits();
      if (counts[rank++].bits() != length.value() || next != static_cast<std::uint64_t>(first))
        return false;
      next += length.value();
    }
    return true;
  }
};

[[noreturn]] void refuse_root(int root, int ranks);

inline void require_root(int root, int ranks) {
  if (root < 0 || root >= ranks) refuse_root(root, ranks);
}

struct ReductionArguments {
  Collective kind;
  const void* send;
  void* receive;
  Amount amount;  ///< In reduce_scatter, what a rank receives.
  AnyType type;
  AnyOp op;
  int root = 0;
};

/// bcast passes its one buffer on both sides. A barrier has the defaults.
struct MoveArguments {
  Collective kind;
  const void* send = nullptr;
  Amount send_amount;
  AnyType send_type = MPI_BYTE;
  void* receive = nullptr;
  Amount receive_amount;
  AnyType receive_type = MPI_BYTE;
  int root = 0;
};

/// Makes the program's own call in the underlying MPI, and gives its status.
using OwnCall = FunctionRef<int()>;

struct Caller {
  MPI_Comm comm;
  Options options;
  const OwnCall* own_call = nullptr;  ///< Null for the C++ API.
  Timing timing = Timing::blocking;
  MPI_Info info = MPI_INFO_NULL;  ///< Of a persistent call.
};

}  // namespace allfold::mpi
