#include "mpi/forwarded.hpp"

#include <array>
#include <numeric>

namespace allfold::mpi {
namespace {

/// Both MPIs refuse some null or equal buffers, though they are empty or insignificant.
constinit std::array<std::byte, 2> no_data{};

/// The buffer's own memory, if the MPI may work on it. It would read and write padding.
template <class Void>
Void* exposed(const memory::Payload& payload, const BasicBuffer<Void>& buffer) {
  return payload.has_padding() || buffer.size().is_zero() ? nullptr : payload.view(buffer);
}

/// A mover counts in single bytes if it can. The unit is the same on all ranks, except where only
/// the two ends know a share, and there messages go one by one.
Bytes unit_for(const Blocks& from, const Blocks& to, std::size_t shares) {
  Bytes longest;
  for (const Blocks* side : {&from, &to}) {
    for (int index = 0; index < side->distinct(); ++index)
      longest = std::max(longest, (*side)[index].size());
  }
  // The MPI's own arithmetic on counts needs some room too.
  if (longest.times(shares).value() <= int_count_limit().value() / 2) return Bytes{1};
  std::size_t common = 0;
  for (const Blocks* side : {&from, &to}) {
    for (int index = 0; index < side->distinct(); ++index)
      common = std::gcd(common, (*side)[index].size().value());
  }
  return Bytes{common};
}

/// Both MPIs overrun their scratch memory on a type with a lower bound.
bool is_plain(const Layout& layout) {
  return layout.is_packed(Count{2}) && layout.lower_bound() == Offset{} &&
         layout.true_lower_bound() == Offset{} && !layout.size().is_zero();
}

}  // namespace

Forwarded::Forwarded(const CheckedCall& checked, engine::Form form, const CommunicatorState& comm,
                     MPI_Info info)
    : call_{checked.call},
      timing_{checked.terms.timing},
      native_{.function = function_for(call_.kind, call_.shares_vary),
              .root = call_.root,
              .comm = comm.handle()},
      payloads_{form, checked.signature, checked.terms, call_, checked.shares} {
  if (only_moves(call_.kind)) {
    describe_move(checked, call_.root == (comm.is_inter() ? MPI_ROOT : comm.rank()),
                  comm.size() + comm.remote_size());
  } else {
    describe_reduction(checked, form, comm.rank());
  }
  passes_send_ = native_.send != nullptr && native_.send != MPI_IN_PLACE;
  passes_receive_ = native_.receive != nullptr && native_.receive != MPI_IN_PLACE;
  if (native_.send == nullptr) native_.send = &no_data.front();
  if (native_.receive == nullptr) native_.receive = &no_data.back();
  is_direct_ = is_direct_ && payloads_.staged() == nullptr && type_.handle() == MPI_DATATYPE_NULL;
  if (timing_ == Timing::persistent) check(native_.issue(timing_, info, &request_));
}

Forwarded::~Forwarded() {
  if (request_ != MPI_REQUEST_NULL) PMPI_Request_free(&request_);
}

void Forwarded::describe_move(const CheckedCall& checked, bool is_root, int processes) {
  const CollectiveTraits& traits = traits_of(call_.kind);
  const bool scatters = call_.kind == Collective::scatter;
  // MPICH 4.0's persistent gather, scatter and allgather of equal shares give wrong results.
  const bool lists_shares =
      call_.shares_vary || (timing_ == Timing::persistent && has_shares(call_.kind));
  native_.function = function_for(call_.kind, lists_shares);
  const auto blocks_of = [&](const ConstBuffer& buffer, const Shares& shares, BufferTraits side,
                             bool is_left_out) -> Blocks {
    if (is_left_out) return {{nullptr, {}, buffer.layout}};
    if (!side.has_shares(is_root)) return {buffer};
    return {buffer, &shares, checked.shares, lists_shares};
  };
  const Blocks from =
      blocks_of(call_.send, call_.send_shares, traits.send, call_.in_place && !scatters);
  const Blocks to =
      blocks_of(call_.receive, call_.receive_shares, traits.receive, call_.in_place && scatters);
  const Bytes unit = unit_for(from, to, has_shares(call_.kind) ? processes : 1);
  if (unit != Bytes{1}) native_.type = (type_ = OwnedType::of_bytes(unit)).handle();

  void* const send = from_.emplace(from, unit, native_.sent).data();
  native_.send = call_.in_place && !scatters ? MPI_IN_PLACE : send;
  native_.receive = to_.emplace(to, unit, native_.received).data();
  if (call_.in_place && scatters) native_.receive = MPI_IN_PLACE;
  if (call_.kind == Collective::bcast && is_root) {
    native_.receive = send;
    native_.received = native_.sent;
  }
  is_direct_ = !from_->is_copy() && !to_->is_copy();
}

Bytes Forwarded::wire_size(Count items) const {
  const ConstBuffer buffer{nullptr, items, call_.send.layout};
  const memory::Payload& payload = payloads_.outermost();
  return buffer.size().is_zero() ? Bytes{} : payload.units_in(buffer) * payload.unit_size();
}

void Forwarded::describe_reduction(const CheckedCall& checked, engine::Form form, int rank) {
  const auto units_in = [&](Count items) {
    const Bytes size = wire_size(items);
    return size.is_zero() ? Count{} : size / payloads_.outermost().unit_size();
  };
  const auto share_of = [&](int owner) {
    return narrow<NativeCount>(units_in(call_.send_shares.of(owner).count).value());
  };
  const bool scatters = call_.kind == Collective::reduce_scatter;
  const Count units = units_in(checked.stated);
  const bool is_one_item = units > native_count_limit();
  if (is_one_item) {
    // One item cannot be scattered, so every rank gets it all and keeps its share.
    if (scatters) native_.function = Function::allreduce;
    native_.received.count = 1;
  } else if (!scatters) {
    native_.received.count = narrow<NativeCount>(units.value());
  } else {
    native_.received.count = share_of(0);
    for (int owner = 0; call_.shares_vary && owner < checked.shares; ++owner)
      native_.received.counts.push_back(share_of(owner));
  }
  choose_arithmetic(checked, form, is_one_item ? units : Count{1});
  place_operands(rank);
  is_direct_ = !form_ && input_.size() == 0 && output_.size() == 0;
}

void Forwarded::choose_arithmetic(const CheckedCall& checked, engine::Form form,
                                  Count units_per_item) {
  const engine::Signature& signature = checked.signature;
  const MPI_Datatype given_type =
      checked.send_type ? checked.send_type->handle() : MPI_DATATYPE_NULL;
  if (units_per_item == Count{1} && form == engine::Form::elements) {
    native_.type = predefined_type(signature.element);
    native_.op = native_op(signature.op.value_or(sum), signature.element);
    if (native_.type != MPI_DATATYPE_NULL) return;
  }
  if (checked.op_handle != MPI_OP_NULL) {
    // Open MPI keeps no hold on the op and the type of a persistent request.
    if (units_per_item == Count{1} && timing_ != Timing::persistent &&
        is_plain(*call_.send.layout) && payloads_.staged() == nullptr &&
        checked.stated <= int_count_limit()) {
      native_.type = given_type;
      native_.op = checked.op_handle;
      return;
    }
    // We call the user's op with the user's type, and the program may free both meanwhile.
    op_hold_.emplace(checked.op_handle);
    type_ = OwnedType::contiguous(1, given_type);
  }
  form_.emplace(payloads_.outermost(), units_per_item);
  native_.type = form_->type();
  native_.op = form_->op();
}

void Forwarded::place_operands(int rank) {
  const memory::Payload& payload = payloads_.outermost();
  // MPICH 4.0 aborts on some blocking calls in place, and copies between overlapping ranges in any
  // such reduce_scatter.
  const bool is_in_place =
      call_.in_place && (timing_ == Timing::blocking ? call_.kind == Collective::allreduce
                                                     : call_.kind != Collective::reduce_scatter);
  const bool keeps_a_share =
      call_.kind == Collective::reduce_scatter && native_.function == Function::allreduce;
  // Rank 0 of an exscan gets no result, but an MPI may write where it owes none.
  const Count room =
      keeps_a_share || call_.kind == Collective::exscan ? call_.send.count : call_.receive.count;
  native_.receive =
      keeps_a_share ? nullptr
                    : exposed(payload, Buffer{call_.receive.base,
                                              is_in_place ? call_.send.count : call_.receive.count,
                                              call_.receive.layout});
  if (native_.receive == nullptr && !wire_size(room).is_zero()) {
    const Count before{keeps_a_share ? narrow<std::size_t>(call_.send_shares.of(rank).first) : 0};
    native_.receive = output_.at_least(wire_size(room));
    staged_result_ =
        output_.bytes().subspan(wire_size(before).value(), wire_size(call_.receive.count).value());
  }

  const Bytes input_size = wire_size(call_.send.count);
  native_.send = call_.in_place ? nullptr : exposed(payload, call_.send);
  if (is_in_place) {
    native_.send = MPI_IN_PLACE;
    if (output_.size() > 0) staged_input_ = output_.bytes().first(input_size.value());
  } else if (native_.send == nullptr && !input_size.is_zero()) {
    native_.send = input_.at_least(input_size);
    staged_input_ = input_.bytes().first(input_size.value());
  }
}

void Forwarded::read_input() {
  memory::Payload& payload = payloads_.outermost();
  payload.start();
  if (from_) from_->pack();
  // A receive buffer may hold the input, or be longer than what arrives.
  if (to_) to_->pack();
  if (!staged_input_.empty()) payload.encode(call_.send, Count{}, staged_input_);
  payload.finish();
}

void Forwarded::write_result() {
  if (form_) form_->rethrow_failure();
  if (to_) to_->unpack();
  memory::Payload& payload = payloads_.outermost();
  if (!staged_result_.empty()) payload.decode(staged_result_, call_.receive, Count{});
  payload.finish();
}

void Forwarded::start() {
  if (!is_direct_) read_input();
  check(timing_ == Timing::persistent ? PMPI_Start(&request_)
                                      : native_.issue(timing_, MPI_INFO_NULL, &request_));
}

bool Forwarded::progress() {
  int is_done = 0;
  check(PMPI_Test(&request_, &is_done, MPI_STATUS_IGNORE));
  if (is_done != 0 && !is_direct_) write_result();
  return is_done != 0;
}

}  // namespace allfold::mpi
