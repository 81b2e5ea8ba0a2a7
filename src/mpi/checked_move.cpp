#include "mpi/checked_move.hpp"

#include "mpi/buffers.hpp"

namespace allfold::mpi {
namespace {

constexpr const char* send_name = "the send buffer";
constexpr const char* receive_name = "the receive buffer";

const Layout* layout_of_nothing() {
  // Never destroyed: a program may call MPI from an exit handler.
  static const auto* const empty = new Layout;
  return empty;
}

/// Many programs pass their own block of the other buffer where they mean MPI_IN_PLACE.
bool is_same_memory(const ConstBuffer& a, const ConstBuffer& b) {
  if (a.size() != b.size()) return false;
  if (a.layout == b.layout) return a.base == b.base;
  return a.layout->is_packed(a.count) && b.layout->is_packed(b.count) &&
         a.layout->first_byte(a.base) == b.layout->first_byte(b.base);
}

void require_room(const ConstBuffer& sent, const ConstBuffer& room) {
  if (sent.size() > room.size()) {
    fail(ErrorCode::truncated, "this rank sends itself {} bytes, but receives only {}",
         sent.size().value(), room.size().value());
  }
}

/// Checks a buffer that is divided into shares, and the one of this rank's own that goes with it.
void require_separate_shares(const Call& call, int ranks, const char* whole_name,
                             const ConstBuffer& whole, const char* own_name,
                             const ConstBuffer& own) {
  const auto require = [&](const ConstBuffer& part) {
    call.in_place ? static_cast<void>(require_buffer(whole_name, part))
                  : require_separate(own_name, own, whole_name, part);
  };
  if (!call.shares_vary) return require(whole);
  // A share may lie beyond the first page even if the base is null.
  if (whole.base == nullptr || whole.base == MPI_IN_PLACE)
    require_buffer(whole_name, {whole.base, std::min(whole.count, Count{1}), whole.layout});
  for (int rank = 0; rank < ranks; ++rank) require(call.shares.block(whole, rank));
}

}  // namespace

CheckedMove::CheckedMove(const MoveArguments& arguments, const CommunicatorState& comm)
    : call{arguments.kind,
           arguments.root,
           {nullptr, {}, layout_of_nothing()},
           {nullptr, {}, layout_of_nothing()}} {
  const int self = comm.rank();
  const int peers = comm.is_inter() ? comm.remote_size() : comm.size();
  const bool is_root = call.root == (comm.is_inter() ? MPI_ROOT : self);
  if (!is_root) require_root(call.root, peers);
  const auto take_send = [&](Count count) {
    call.send = {arguments.send, count, &send_type.emplace(arguments.send_type).layout()};
  };
  const auto take_receive = [&](Count count) {
    call.receive = {arguments.receive, count,
                    &receive_type.emplace(arguments.receive_type).layout()};
  };
  call.shares_vary = arguments.send_amount.varies() || arguments.receive_amount.varies();
  Count total;

  const bool scatters = call.kind == Collective::scatter && is_root;
  if (scatters || call.kind == Collective::allgather ||
      (call.kind == Collective::gather && is_root)) {
    blocks = peers;
    call.shares =
        (scatters ? arguments.send_amount : arguments.receive_amount).shares(peers, total);
    scatters ? take_send(total) : take_receive(total);
  }

  if (blocks != 0 && comm.is_inter()) {
    // The root has no block of its own.
    if (!is_root) take_send(arguments.send_amount.count.as_count());
    scatters
        ? require_separate_shares(call, peers, send_name, call.send, receive_name, call.receive)
        : require_separate_shares(call, peers, receive_name, call.receive, send_name, call.send);
  } else if (scatters) {
    const ConstBuffer own = call.send_block(self);
    if (arguments.receive != MPI_IN_PLACE) take_receive(arguments.receive_amount.count.as_count());
    call.in_place = arguments.receive == MPI_IN_PLACE || is_same_memory(own, call.receive);
    if (call.in_place) call.receive = {const_cast<void*>(own.base), own.count, own.layout};
    require_separate_shares(call, comm.size(), send_name, call.send, receive_name, call.receive);
    require_room(own, call.receive);
  } else if (blocks != 0) {
    const Buffer own = call.receive_block(self);
    if (arguments.send != MPI_IN_PLACE) take_send(arguments.send_amount.count.as_count());
    call.in_place = arguments.send == MPI_IN_PLACE || is_same_memory(call.send, own);
    if (call.in_place) call.send = own;
    require_separate_shares(call, comm.size(), receive_name, call.receive, send_name, call.send);
    require_room(call.send, own);
  } else if (call.kind == Collective::gather || is_root) {
    take_send(arguments.send_amount.count.as_count());
    require_buffer(send_name, call.send);
  } else {
    take_receive(arguments.receive_amount.count.as_count());
    require_buffer(receive_name, call.receive);
  }
}

}  // namespace allfold::mpi
