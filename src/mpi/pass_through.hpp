#pragma once

#include <optional>

#include "core/settings.hpp"
#include "mpi/arguments.hpp"
#include "mpi/buffers.hpp"
#include "mpi/communicator_state.hpp"
#include "mpi/forwarded_move.hpp"
#include "mpi/native_reduction.hpp"

/// A call that we only pass on must cost next to nothing. These tests recognise, in a few inlined
/// instructions, a plainly valid one that the general route would also hand to the underlying MPI
/// on the program's own buffers. A rank for which they say no takes that route, and still matches.
namespace allfold::mpi {

/// The state of an intracommunicator that we have seen before, unless a setting wants more of us.
[[gnu::always_inline]] inline CommunicatorState* passable(MPI_Comm comm, const Settings& active) {
  if (!active.allows_shortcuts()) return nullptr;
  CommunicatorState* state = CommunicatorState::known(comm);
  return state != nullptr && state->is_known_within_job() && !state->is_inter() &&
                 !state->has_policy()
             ? state
             : nullptr;
}

[[gnu::always_inline]] inline bool is_plain_host_array(const void* array) {
  return is_plainly_valid(array) && !memory::is_on_device(array);
}

/// Whether `size` bytes at `own`, and `blocks` times as many at `whole`, can exist and lie apart. A
/// buffer that is not given is insignificant.
[[gnu::always_inline]] inline bool are_plain_arrays(std::optional<const void*> own,
                                                    std::optional<const void*> whole,
                                                    std::size_t size, std::size_t blocks) {
  if ((own && !is_plain_host_array(*own)) || (whole && !is_plain_host_array(*whole))) return false;
  if (!own || !whole) return true;
  const auto one = reinterpret_cast<std::uintptr_t>(*own);
  const auto all = reinterpret_cast<std::uintptr_t>(*whole);
  return one + size <= all || all + size * blocks <= one;
}

/// What passing on needs to know about a predefined type and op.
struct PlainPair {
  MPI_Datatype type;
  MPI_Op op;
  MPI_Op native_op;  ///< Null if such calls take the general route.
  std::size_t size;
};

inline constexpr int plain_pair_bits = 9;
/// Each entry is set once, so threads need no lock.
inline constinit std::array<std::atomic<const PlainPair*>, 1 << plain_pair_bits> plain_pairs{};

/// Fills the vacant `entry`, if the type and the op are predefined.
void learn_plain_pair(std::atomic<const PlainPair*>& entry, MPI_Datatype type, MPI_Op op) noexcept;

/// For when MPI has ended, and our ops with it.
void forget_plain_pairs();

struct Passage {
  MPI_Op op;
  Bytes input_size;
};

[[gnu::always_inline]] inline std::optional<Passage> passage_of(const ReductionArguments& arguments,
                                                                const CommunicatorState& comm) {
  const MPI_Datatype type = arguments.type.handle;
  const MPI_Op op = arguments.op.handle;
  auto& entry = plain_pairs[hash_handle<plain_pair_bits>(type) ^ hash_handle<plain_pair_bits>(op)];
  const PlainPair* pair = entry.load(std::memory_order_acquire);
  if (pair == nullptr) [[unlikely]] {
    learn_plain_pair(entry, type, op);
    return {};
  }
  const bool scatters = arguments.kind == Collective::reduce_scatter;
  const std::size_t blocks = scatters ? comm.size() : 1;
  const std::size_t count = arguments.amount.count.bits();
  if (pair->type != type || pair->op != op || pair->native_op == MPI_OP_NULL ||
      count - 1 >= INT_MAX || count * blocks > int_count_limit.value() || arguments.root < 0 ||
      arguments.root >= comm.size() || !mpi_accepts_buffers(arguments, false)) {
    return {};
  }
  const bool is_off_root = arguments.kind == Collective::reduce && comm.rank() != arguments.root;
  const bool is_in_place = arguments.send == MPI_IN_PLACE && !is_off_root && !scatters;
  const std::size_t size = count * pair->size;
  if (!are_plain_arrays(is_off_root ? std::nullopt : std::optional<const void*>{arguments.receive},
                        is_in_place ? std::nullopt : std::optional{arguments.send}, size, blocks)) {
    return {};
  }
  return Passage{pair->native_op, Bytes{size * blocks}};
}

/// The bytes in each share of a mover with equal shares and one predefined type. Otherwise 0.
[[gnu::always_inline]] inline int plain_share_size(const MoveArguments& arguments,
                                                   const CommunicatorState& comm) {
  if (arguments.send_amount.varies() || arguments.receive_amount.varies() || arguments.root < 0 ||
      arguments.root >= comm.size()) {
    return 0;
  }
  const bool scatters = arguments.kind == Collective::scatter;
  const bool has_whole = arguments.kind == Collective::allgather ||
                         (arguments.kind != Collective::bcast && comm.rank() == arguments.root);
  const void* own = scatters ? arguments.receive : arguments.send;
  const void* whole = scatters ? arguments.send : arguments.receive;
  const bool has_own = !has_whole || own != MPI_IN_PLACE;
  const bool send_counts = scatters != has_own;
  const MPI_Datatype type = (send_counts ? arguments.send_type : arguments.receive_type).handle;
  const std::size_t count =
      (send_counts ? arguments.send_amount : arguments.receive_amount).count.bits();
  if (has_own && has_whole &&
      (arguments.send_type.handle != arguments.receive_type.handle ||
       arguments.send_amount.count.bits() != arguments.receive_amount.count.bits())) {
    return 0;
  }
  const Layout* layout = predefined_layout(type);
  if (layout == nullptr || !layout->is_packed(Count{2}) || count > native_window.value()) return 0;
  const std::size_t size = count * layout->size().value();
  const bool is_plain =
      counts_in_bytes(size * comm.size()) &&
      are_plain_arrays(has_own ? std::optional{own} : std::nullopt,
                       has_whole ? std::optional{whole} : std::nullopt, size, comm.size());
  return is_plain ? static_cast<int>(size) : 0;
}

}  // namespace allfold::mpi
