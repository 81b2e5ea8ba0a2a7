#pragma once

#include "core/stamp.hpp"
#include "mpi/checked_move.hpp"
#include "mpi/checked_reduction.hpp"

/// The stamps of the C++ API's calls. They leave out the one size that flags announce anyway.
namespace allfold::mpi {

/// The same for all types of one signature. It is exact for a single kind of scalar, and otherwise
/// a hash of the kinds and of which comes first.
inline std::uint8_t type_code(Scalar first, std::uint64_t kinds) {
  static_assert(scalar_table.size() <= 32);
  if (std::has_single_bit(kinds))
    return first == Scalar::byte ? Stamp::any_type : static_cast<std::uint8_t>(first);
  return static_cast<std::uint8_t>(32 + (kinds * 37 + static_cast<unsigned>(first)) % 223);
}

inline std::uint64_t kinds_in(Element element) {
  return 1ULL << static_cast<int>(element.value) |
         (element.is_pair() ? 1ULL << static_cast<int>(element.index) : 0);
}

inline std::uint8_t type_code(Element element) {
  return type_code(element.value, kinds_in(element));
}

/// `op` is empty for a user's op and in a mover.
inline Stamp stamp_of(Collective kind, int root, std::optional<BuiltinOp> op, std::uint8_t type) {
  static_assert(builtin_op_count < 15);
  return Stamp{type, op ? static_cast<unsigned>(*op) + 1 : 15}.with(
      static_cast<std::uint64_t>(root) << 8 | static_cast<unsigned>(kind));
}

/// Packed data has lost its types, and programs use plain bytes in the same way.
inline bool moves_as_any_type(MPI_Datatype type) { return type == MPI_BYTE || type == MPI_PACKED; }

Stamp stamp_of(const CheckedReduction& checked, const Options& options, int ranks);
Stamp stamp_of(const CheckedMove& checked, int ranks);

}  // namespace allfold::mpi
