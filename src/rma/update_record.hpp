#pragma once

#include "node/store_choice.hpp"
#include "rma/remote_combiner.hpp"

namespace allfold::mpi::rma {

/// A piece of an update, as a record of an inbox. Its strips follow, and then its operands as a
/// plain array.
struct UpdateRecord {
  node::Inbox::Header header;
  void* base;
  std::uint64_t compare;
  std::int32_t origin;
  std::int32_t reply;  ///< Where the old values go among the origin's replies, or -1.
  std::uint32_t count;
  std::uint16_t strip_count;
  BuiltinOp op;
  bool compares;

  /// What a writer keeps between records.
  struct Workspace {
    std::vector<Strip> strips;
    node::StoreChoice stores;
  };

  /// Has a record of some size filled, or gives false if there is no room.
  using Destination = FunctionRef<bool(std::size_t, FunctionRef<void(std::byte*)>)>;

  /// Gives false if the destination cannot take it now. It may shorten the piece.
  static bool try_write(int origin, const Update& update, UpdatePiece& piece, std::int32_t reply,
                        Workspace& workspace, Destination destination);

  /// In the target's process, and in any other.
  void apply_here(const Peers& peers) const;
  void apply_for(int rank, const Peers& peers, RemoteCombiner& remote) const;

 private:
  [[nodiscard]] std::span<const Strip> strips() const {
    return {reinterpret_cast<const Strip*>(this + 1), strip_count};
  }
  [[nodiscard]] UpdatePiece piece() const { return {op, strips()[0].element, {}, Count{count}}; }
  [[nodiscard]] const std::byte* operands() const;
};

}  // namespace allfold::mpi::rma
