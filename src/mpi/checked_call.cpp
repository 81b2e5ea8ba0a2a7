#include "mpi/checked_call.hpp"

#include <algorithm>
#include <ranges>

#include "mpi/buffers.hpp"
#include "mpi/mpich_rules.hpp"
#include "mpi/native_form.hpp"

namespace allfold::mpi {
namespace {

constexpr const char* send_name = "the send buffer";
constexpr const char* receive_name = "the receive buffer";

/// Many programs pass their own block of the other buffer where they mean MPI_IN_PLACE.
bool is_same_memory(const ConstBuffer& a, const ConstBuffer& b) {
  if (a.size() != b.size()) return false;
  if (a.layout == b.layout) return a.base == b.base;
  return a.layout->is_packed(a.count) && b.layout->is_packed(b.count) &&
         a.layout->first_byte(a.base) == b.layout->first_byte(b.base);
}

/// A buffer as the parts that must exist: its listed shares, or else the whole of it.
struct Parts {
  ConstBuffer whole;
  const Shares* listed;
  int count;

  [[nodiscard]] ConstBuffer operator[](int index) const {
    return listed != nullptr ? listed->block(whole, index) : whole;
  }

  /// Checks each, and gives the addresses between which they lie.
  Addresses require(const char* name) const {
    // A share may lie beyond the first page even if the base is null.
    if (listed != nullptr && (whole.base == nullptr || whole.base == MPI_IN_PLACE))
      require_buffer(name, {whole.base, std::min(whole.count, Count{1}), whole.layout});
    Addresses hull{UINTPTR_MAX, 0};
    for (int index = 0; index < count; ++index) {
      const auto [begin, end] = require_buffer(name, (*this)[index]);
      if (begin != end) hull = {std::min(hull.begin, begin), std::max(hull.end, end)};
    }
    return hull;
  }
};

}  // namespace

CheckedCall::CheckedCall(Collective kind, int root, const Caller& caller,
                         const CommunicatorState& comm)
    : shares{comm.is_inter() && only_moves(kind) ? comm.remote_size() : comm.size()},
      call{kind, root, {nullptr, {}, &layout_of_bytes()}, {nullptr, {}, &layout_of_bytes()}},
      terms{.options = caller.options, .timing = caller.timing} {
  if (!comm.is_inter() || (root != MPI_ROOT && root != MPI_PROC_NULL))
    require_root(root, comm.is_inter() ? comm.remote_size() : comm.size());
  call.sizes_must_match = caller.own_call == nullptr || (is_mpich && kind == Collective::bcast);
  if (caller.own_call == nullptr) return;
  terms.client = engine::Client::drop_in;
  terms.options.fill = comm.policy().fill;
  if (caller.timing == Timing::blocking) terms.options.error_bound = comm.policy().bound_for(kind);
}

CheckedCall::CheckedCall(const ReductionArguments& arguments, const Caller& caller,
                         const CommunicatorState& comm)
    : CheckedCall{arguments.kind, arguments.root, caller, comm} {
  const Layout& layout = send_type.emplace(arguments.type).layout();
  take_op(arguments.op);

  const CollectiveTraits& traits = traits_of(call.kind);
  Count sent;
  Count received;
  if (traits.send.is_divided) {
    call.send_shares = arguments.amount.shares(shares, sent);
    call.shares_vary = arguments.amount.varies();
    received = call.send_shares.of(comm.rank()).count;
  } else {
    sent = received = arguments.amount.count.as_count();
  }
  const bool is_root = call.root == (comm.is_inter() ? MPI_ROOT : comm.rank());
  if (!traits.receive.counts(is_root)) received = {};
  if (comm.is_inter() && is_scan(call.kind))
    fail(ErrorCode::invalid_communicator, "a scan cannot run on an intercommunicator");
  stated = sent;
  if (comm.is_inter() && (is_root || call.root == MPI_PROC_NULL)) sent = {};

  call.in_place =
      arguments.send == MPI_IN_PLACE && (is_root || !traits.has_root) && !comm.is_inter();
  call.send = {call.in_place ? arguments.receive : arguments.send, sent, &layout};
  call.receive = {arguments.receive, received, &layout};
  call.in_place ? void(require_buffer(receive_name, call.send))
                : require_separate(send_name, call.send, receive_name, call.receive);
  // Both groups of an intercommunicator must choose one form.
  signature = engine::signature_of(call, terms, shares, comm.size() + comm.remote_size());
}

void CheckedCall::take_op(const AnyOp& given) {
  terms.averages = given.kind == AnyOp::Kind::average;
  AnyOp named = terms.averages ? AnyOp{sum} : given;
  if (given.kind == AnyOp::Kind::user && terms.timing != Timing::blocking)
    named = user_op_.emplace(*given.user);
  const Datatype& type = *send_type;  // NOLINT(bugprone-unchecked-optional-access)
  const Op op = terms.op.emplace(operation_.emplace(named, type).op());
  if (given.kind == AnyOp::Kind::handle && (op.is(replace) || op.is(no_op)))
    fail(ErrorCode::invalid_op, "MPI_REPLACE and MPI_NO_OP are not allowed in a collective");
  if (!op.is_builtin()) op_handle = given.handle;
  const auto element = type.layout().uniform_element();
  terms.is_trusted_elsewhere =
      op.is_builtin() && element && mpi_arithmetic_is_trusted(op.builtin(), *element);
}

CheckedCall::CheckedCall(const MoveArguments& arguments, const Caller& caller,
                         const CommunicatorState& comm)
    : CheckedCall{arguments.kind, arguments.root, caller, comm} {
  const CollectiveTraits& traits = traits_of(call.kind);
  const bool is_root = call.root == (comm.is_inter() ? MPI_ROOT : comm.rank());
  // The root of an intercommunicator has no block of its own.
  const auto counts = [&](BufferTraits side) {
    return comm.is_inter() && is_root ? side.holders == Holders::root : side.counts(is_root);
  };
  bool sends = counts(traits.send);
  bool receives = counts(traits.receive);
  const bool has_own_block = sends && receives && !comm.is_inter();
  const bool scatters = call.kind == Collective::scatter;
  call.in_place = has_own_block && (scatters ? arguments.receive : arguments.send) == MPI_IN_PLACE;
  if (call.in_place) (scatters ? receives : sends) = false;
  call.shares_vary = arguments.send_amount.varies() || arguments.receive_amount.varies();

  const auto take = [&](auto& buffer, Shares& divided, std::optional<Datatype>& type,
                        BufferTraits side, const Amount& amount, const AnyType& given) {
    side.is_divided ? void(divided = amount.shares(shares, buffer.count))
                    : void(buffer.count = amount.count.as_count());
    buffer.layout = &type.emplace(given).layout();
    terms.matches_any_type |= moves_as_any_type(given.handle);
  };
  call.send.base = arguments.send;
  call.receive.base = arguments.receive;
  if (sends)
    take(call.send, call.send_shares, send_type, traits.send, arguments.send_amount,
         arguments.send_type);
  if (receives) {
    take(call.receive, call.receive_shares, receive_type, traits.receive, arguments.receive_amount,
         arguments.receive_type);
  }
  if (has_own_block) settle_own_block(comm.rank());
  require_separate_buffers(is_root);
  if (caller.own_call != nullptr) refuse_alias_as_mpich_does(arguments, call);
  signature = engine::signature_of(call, terms, shares, 1);
}

void CheckedCall::settle_own_block(int rank) {
  const CollectiveTraits& traits = traits_of(call.kind);
  const ConstBuffer sent = traits.send.is_divided && send_type ? call.send_block(rank) : call.send;
  const Buffer room = traits.receive.is_divided ? call.receive_block(rank) : call.receive;
  if (call.kind != Collective::alltoall) {
    call.in_place = call.in_place || is_same_memory(sent, room);
  } else if (call.send.base == call.receive.base && !call.send.size().is_zero()) {
    call.in_place = std::ranges::all_of(std::views::iota(0, shares), [&](int peer) {
      return is_same_memory(call.send_block(peer), call.receive_block(peer));
    });
  }

  if (!call.in_place) {
    if (sent.size() > room.size()) {
      fail(ErrorCode::truncated, "this rank sends itself {} bytes, but receives only {}",
           sent.size().value(), room.size().value());
    }
    if (terms.client == engine::Client::library) own_surplus_ = room.size() - sent.size();
  } else if (call.kind == Collective::scatter) {
    call.receive = {const_cast<void*>(sent.base), sent.count, sent.layout};
  } else if (call.kind == Collective::alltoall) {
    call.send = call.receive;
    call.send_shares = call.receive_shares;
  } else {
    call.send = room;
  }
}

void CheckedCall::require_separate_buffers(bool is_root) const {
  const auto parts_of = [&](const ConstBuffer& buffer, const Shares& divided, BufferTraits side) {
    return call.shares_vary && side.has_shares(is_root) ? Parts{buffer, &divided, shares}
                                                        : Parts{buffer, nullptr, 1};
  };
  const Parts sent = parts_of(call.send, call.send_shares, traits_of(call.kind).send);
  const Parts received = parts_of(call.receive, call.receive_shares, traits_of(call.kind).receive);
  // In place, a fault lies with the buffer that the program passed.
  const Addresses read =
      sent.require(call.in_place && call.kind != Collective::scatter ? receive_name : send_name);
  const Addresses written = received.require(receive_name);
  if (call.in_place || read.end <= written.begin || written.end <= read.begin) return;
  // To compare all of an alltoallv's shares with each other would take quadratic time.
  const bool has_many_pairs = sent.count > 1 && received.count > 1 && shares > 32;
  for (int from = 0; from < sent.count; ++from) {
    for (int to = has_many_pairs ? from : 0; to < (has_many_pairs ? from + 1 : received.count);
         ++to)
      require_separate(send_name, sent[from], receive_name, received[to]);
  }
}

}  // namespace allfold::mpi
