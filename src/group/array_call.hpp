#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/signature.hpp"

namespace allfold::group {

/// Elements without gaps.
struct Block {
  std::uintptr_t address;
  std::size_t count;
};

/// A buffer that a collective divides is one block of equal shares, or a list with a block for each
/// rank. All ranks must pass the same of the two forms.
struct ArrayArguments {
  Collective kind;
  Scalar scalar = Scalar::uint8;
  std::vector<Block> send;
  std::vector<Block> receive;
  bool is_listed = false;
  int root = 0;
  std::optional<BuiltinOp> op;
  bool averages = false;
  Options options;
};

/// The output overlaps the input in a way that the collective cannot work in, or the blocks of a
/// list are not a whole number of elements apart. A copy of the buffers would do.
struct NeedsCopy : std::exception {};

/// A collective on plain arrays, checked.
struct ArrayCall {
  ArrayCall(const ArrayArguments& arguments, int rank, int ranks);

  /// "allreduce (sum of 12 float32)"
  [[nodiscard]] std::string description() const;

  Call call;
  engine::Terms terms;
  engine::Signature signature;
};

}  // namespace allfold::group
