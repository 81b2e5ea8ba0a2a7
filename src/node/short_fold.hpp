#pragma once

#include "core/call.hpp"
#include "kernels/kernel_set.hpp"
#include "kernels/move.hpp"
#include "node/pipeline.hpp"

namespace allfold::node {

/// Up to this many bytes read by one rank, one exchange beats sharing out the work in two.
inline constexpr Bytes exchange_limit{16 << 10};

/// From this many ranks on, a tree moves fewer cache lines than an exchange.
inline constexpr int tree_from = 8;

/// A rank's part in an allreduce, reduce, scan or exscan by exchange.
struct Role {
  bool is_read;  ///< Whether another rank needs this one's input.
  int operands;  ///< This rank's result is the fold of so many ranks, from rank 0 on.
};

constexpr Role role_in(Collective kind, int root, int rank, int ranks) {
  switch (kind) {
    case Collective::reduce: return {rank != root, rank == root ? ranks : 0};
    case Collective::scan: return {rank + 1 < ranks, rank + 1};
    case Collective::exscan: return {rank + 1 < ranks, rank};
    default: return {true, ranks};
  }
}

/// Plain arrays of an element without padding. `send` may be `receive`.
struct ShortFold {
  const std::byte* send;
  std::byte* receive;
  std::size_t count;
  std::size_t size;
  kernels::ArrayKernel kernel;
  Role role;

  /// The one round of `fold_by_exchange`, which other ranks may be in, in a third of the
  /// instructions.
  [[gnu::always_inline]] void run(Channel& channel) const {
    channel.announce(Bytes{size});
    const Round round = channel.open(Bytes{size});
    if (role.is_read) {
      fill(channel, channel.claim(round));
      channel.publish(round);
    }
    const std::byte* result = nullptr;
    for (int rank = 0; rank < role.operands; ++rank) {
      const std::byte* operand = rank == channel.rank() ? send : channel.await(round, rank);
      std::byte* target = rank + 1 == role.operands ? receive : channel.scratch();
      if (rank != 0) kernel(result, operand, target, count);
      result = rank != 0 ? target : operand;
    }
    if (role.operands == 1 && result != receive) kernels::move_bytes(result, receive, size);
    channel.release(round);
  }

  /// Likewise the one round of `reduce_scatter`. `send` has a share for each rank, apart from
  /// `receive`.
  void run_scattered(Channel& channel) const {
    const int self = channel.rank();
    const std::size_t before = self * size;
    const std::size_t others = (channel.ranks() - 1) * size;
    channel.announce(Bytes{size});
    const Round round = channel.open(Bytes{others});
    std::byte* slot = channel.claim(round);
    kernels::move_bytes(send, slot, before);
    kernels::move_bytes(send + before + size, slot + before, others - before);
    channel.publish(round);
    const std::byte* result = nullptr;
    for (int rank = 0; rank < channel.ranks(); ++rank) {
      const std::byte* operand =
          rank == self ? send + before
                       : channel.await(round, rank) + before - (rank < self ? size : 0);
      if (rank != 0) kernel(result, operand, receive, count);
      result = rank != 0 ? receive : operand;
    }
    channel.release(round);
  }

  void fill(Channel& channel, std::byte* slot) const {
    if (is_always_cached(channel, size, role.operands == channel.ranks()))
      return kernels::move_bytes(send, slot, size);
    channel.store_choice().write(size, [&](Stores stores) {
      stores == Stores::cached ? kernels::move_bytes(send, slot, size)
                               : memory::stream_copy({send, size}, slot);
    });
  }
};

}  // namespace allfold::node
