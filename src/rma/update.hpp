#pragma once

#include "core/buffer.hpp"
#include "core/layout_walk.hpp"
#include "core/op.hpp"

namespace allfold::mpi::rma {

/// A checked call. Its three buffers hold one kind of element, and are matched element by element.
struct Update {
  BuiltinOp op;
  Element element;
  int rank;
  Buffer target;  ///< Its base is an address of the target's process.
  ConstBuffer origin;
  Buffer result;        ///< Has no layout unless the call fetches.
  const void* compare;  ///< If not null, the one element is replaced only if it equals this.
  Count combined;       ///< How many elements the origin has.
  Count touched;        ///< More than that if a fetch reads on.

  [[nodiscard]] bool fetches() const { return result.layout != nullptr; }
};

inline constexpr std::size_t piece_bytes = 32 << 10;
/// A layout with holes may take a strip for each element.
inline constexpr std::size_t most_scattered_elements = 2048;

/// As much of an update as is applied under one hold of the target's lock.
struct UpdatePiece {
  BuiltinOp op;
  Element element;
  Count first;
  Count count;

  /// As a plain array. The last pair's trailing padding may not exist.
  [[nodiscard]] std::size_t size() const {
    return (count.value() - 1) * extent_of(element).value() + true_extent_of(element).value();
  }
};

/// The piece that starts at element `first`, which is below `touched`.
UpdatePiece piece_at(const Update& update, Count first);

void for_each_strip(const Update& update, const UpdatePiece& piece,
                    FunctionRef<void(const Strip&)> visit);

/// The piece's operands as a plain array: where they lie, or else in `room`.
const std::byte* operands_of(const Update& update, const UpdatePiece& piece, std::byte* room);

/// Whether to combine a piece whose target held `old`. `compare` is as in `Update`.
bool changes_target(const UpdatePiece& piece, const void* compare, const std::byte* old);

/// Applies a piece to memory that this process can reach at `base`.
void apply_in_place(const Update& update, const UpdatePiece& piece, void* base);

}  // namespace allfold::mpi::rma
