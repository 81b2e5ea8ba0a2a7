#pragma once

#include <vector>

#include "rma/remote_memory.hpp"
#include "rma/update.hpp"

namespace allfold::mpi::rma {

/// Does a target's work for it: reads its elements, combines them here, and writes back the members
/// that have changed. The caller holds the target's guard.
class RemoteCombiner {
 public:
  explicit RemoteCombiner(const Peers& peers) : peers_{peers} {}

  void apply(const Update& update, const UpdatePiece& piece);
  /// The strips' offsets count from the address `base`. It gives the old values, as a plain array.
  const std::byte* apply(int rank, void* base, std::span<const Strip> strips,
                         const UpdatePiece& piece, const std::byte* operands, const void* compare);

 private:
  void read(int rank, void* base, std::span<const Strip> strips);
  void write(int rank, void* base, std::span<const Strip> strips, const UpdatePiece& piece,
             const std::byte* operands);
  void note_change(std::byte* address, std::size_t offset, std::size_t size);

  std::byte* room(int which) {
    return rooms_.at_least(Bytes{3 * piece_bytes}) + which * piece_bytes;
  }
  std::byte* old_values() { return room(0); }
  std::byte* new_values() { return room(1); }

  const Peers& peers_;
  std::vector<Strip> strips_;
  std::vector<iovec> stretches_;
  memory::Allocation rooms_;
  memory::Allocation wire_;
  std::size_t wire_size_ = 0;
};

}  // namespace allfold::mpi::rma
