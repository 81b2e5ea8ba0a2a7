#include "rma/update.hpp"

#include <cstring>

#include "kernels/pack.hpp"
#include "memory/allocation.hpp"

namespace allfold::mpi::rma {

UpdatePiece piece_at(const Update& update, Count first) {
  std::size_t longest = piece_bytes / extent_of(update.element).value();
  if (!update.target.layout->is_array(update.target.count)) {
    longest = std::min(longest, most_scattered_elements);
  }
  const bool combines = first < update.combined;
  return {combines ? update.op : no_op, update.element, first,
          std::min((combines ? update.combined : update.touched) - first, Count{longest})};
}

void for_each_strip(const Update& update, const UpdatePiece& piece,
                    FunctionRef<void(const Strip&)> visit) {
  const Bytes each = size_of(update.element);
  allfold::for_each_strip(*update.target.layout, update.target.count,
                          {piece.first * each, piece.count * each}, visit);
}

const std::byte* operands_of(const Update& update, const UpdatePiece& piece, std::byte* room) {
  const ConstBuffer& origin = update.origin;
  if (piece.op == no_op) return nullptr;
  if (origin.layout->is_array(origin.count)) {
    return displace(origin.layout->first_byte(origin.base), piece.first * extent_of(piece.element));
  }
  kernels::gather(origin, piece.first, {room, piece.size()});
  return room;
}

bool changes_target(const UpdatePiece& piece, const void* compare, const std::byte* old) {
  return piece.op != no_op && (compare == nullptr || std::memcmp(compare, old, piece.size()) == 0);
}

void apply_in_place(const Update& update, const UpdatePiece& piece, void* base) {
  alignas(memory::cache_line) std::byte room[piece_bytes];
  alignas(memory::cache_line) std::byte old[piece_bytes];
  const std::byte* operands = operands_of(update, piece, room);
  for_each_strip(update, piece, [&](const Strip& strip) {
    if (update.fetches()) kernels::gather_strip(strip, base, old);
    if (changes_target(piece, update.compare, old))
      kernels::combine_strip(piece.op, strip, operands, base);
  });
  // Last, since programs pass one variable as the operand and the result.
  if (update.fetches()) kernels::scatter({old, piece.size()}, update.result, piece.first);
}

}  // namespace allfold::mpi::rma
