#pragma once

#include <mpi.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/sizes.hpp"

namespace allfold::mpi {

/// All there is to know of a vector of a predefined type, which programs make anew for each call.
struct PlainVector {
  /// Nothing for any other type.
  static std::optional<PlainVector> of(MPI_Datatype type);

  std::array<int, 3> numbers;
  MPI_Datatype item;

  friend bool operator==(const PlainVector&, const PlainVector&) = default;
};

/// The arguments that a datatype was made from, to be read once, in the order of its constructor.
/// It hides whether that was the `int` or the large-count form.
class TypeContents {
 public:
  explicit TypeContents(MPI_Datatype type);
  TypeContents(const TypeContents&) = delete;
  TypeContents& operator=(const TypeContents&) = delete;
  ~TypeContents();

  [[nodiscard]] int combiner() const { return combiner_; }
  [[nodiscard]] std::span<const MPI_Datatype> types() const { return types_; }

  /// An argument that is an `int` in both forms.
  int next_int() { return integers_.at(integers_read_++); }
  /// A count, a block length or a displacement in items.
  std::int64_t next_number() { return large_.empty() ? next_int() : large_.at(large_read_++); }
  Count next_count() { return Count{narrow<std::size_t>(next_number(), "a datatype's count")}; }
  /// A displacement in bytes.
  Offset next_address() {
    return Offset{large_.empty() ? addresses_.at(addresses_read_++) : large_.at(large_read_++)};
  }

 private:
  int combiner_;
  std::vector<int> integers_;
  std::vector<MPI_Aint> addresses_;
  std::vector<MPI_Count> large_;
  std::vector<MPI_Datatype> types_;
  std::size_t integers_read_ = 0;
  std::size_t addresses_read_ = 0;
  std::size_t large_read_ = 0;
};

}  // namespace allfold::mpi
