#include "mpi/nonblocking/pending_reduction.hpp"

#include <algorithm>

#include "mpi/native_reduction.hpp"

namespace allfold::mpi {
namespace {

/// The buffer's own memory, if MPI may work on it.
template <class Void>
Void* exposed(const memory::Payload& payload, const BasicBuffer<Void>& buffer) {
  return payload.has_padding() || buffer.size().is_zero() ? nullptr : payload.view(buffer);
}

ReductionArguments with_op(ReductionArguments arguments, const std::optional<UserOp>& op) {
  if (op) arguments.op = *op;
  return arguments;
}

}  // namespace

std::optional<MPI_Op> op_to_forward(const ReductionArguments& arguments, const Caller& caller) {
  const CommunicatorState& comm = CommunicatorState::of(caller.comm);
  if (comm.is_inter() && arguments.root == MPI_PROC_NULL &&
      (arguments.type.handle == MPI_DATATYPE_NULL || arguments.op.handle == MPI_OP_NULL)) {
    return arguments.op.handle;  // This rank takes no part, so it need not know them.
  }
  const CheckedReduction checked{arguments, comm, caller.options};
  const auto& [reduction, call] = checked;
  const auto is_exposed = [&payload = reduction.payload()](const ConstBuffer& buffer) {
    return buffer.count.is_zero() || exposed(payload, buffer) != nullptr;
  };
  const Count longest = std::max(call.send.count, call.receive.count);
  // MPICH copies between overlapping ranges in an in-place reduce_scatter.
  if ((call.in_place && call.kind == Collective::reduce_scatter) || !is_exposed(call.send) ||
      !is_exposed(call.receive) || longest > native_count_limit() ||
      !mpi_accepts_buffers(arguments, comm.is_inter())) {
    return {};
  }
  const Layout& layout = reduction.layout();
  if (reduction.op().is_builtin()) {
    if (!reduction.type().is_predefined() || !reduction.is_elementwise()) return {};
    return native_op(reduction.op().builtin(), layout.root().element);
  }
  // Both MPIs overrun their scratch memory on a type with a lower bound.
  const bool is_plain = layout.is_packed(Count{2}) && layout.lower_bound() == Offset{} &&
                        layout.true_lower_bound() == Offset{} && !layout.size().is_zero();
  if (!is_plain || longest.value() > reduction.op().user().max_count) return {};
  return arguments.op.handle;
}

PendingReduction::PendingReduction(const ReductionArguments& arguments, const Caller& caller)
    : PendingReduction{arguments, CommunicatorState::of(caller.comm), caller.options} {}

PendingReduction::PendingReduction(const ReductionArguments& arguments,
                                   const CommunicatorState& comm, const Options& options)
    : user_op_{arguments.op.kind == AnyOp::Kind::user ? std::optional{*arguments.op.user}
                                                      : std::nullopt},
      checked_{with_op(arguments, user_op_), comm, options},
      units_{units_in(arguments.kind == Collective::reduce_scatter
                          ? checked_.call.send.count
                          : arguments.amount.count.as_count())},
      is_one_item_{units_ > native_count_limit()},
      form_{checked_.reduction, is_one_item_ ? units_ : Count{1}} {
  if (!user_op_ && !checked_.reduction.op().is_builtin()) {
    // We call the user's op with the user's type, and the program may free both meanwhile.
    op_hold_.emplace(arguments.op.handle);
    type_hold_ = OwnedType::contiguous(1, arguments.type.handle);
  }
  native_ = {.kind = arguments.kind,
             .type = form_.type(),
             .op = form_.op(),
             .root = arguments.root,
             .comm = comm.handle()};
  set_counts(comm);
  set_buffers(comm);
}

Count PendingReduction::units_in(Count items) const {
  const ConstBuffer buffer{nullptr, items, &checked_.reduction.layout()};
  return buffer.size().is_zero() ? Count{} : checked_.reduction.payload().units_in(buffer);
}

void PendingReduction::set_counts(const CommunicatorState& comm) {
  const Call& call = checked_.call;
  const auto share_of = [&](int rank) {
    return narrow<NativeCount>(units_in(call.shares.of(rank).count).value());
  };
  if (is_one_item_) {
    // One item cannot be scattered, so every rank gets it all and keeps its share.
    if (call.kind == Collective::reduce_scatter) native_.kind = Collective::allreduce;
    native_.count = 1;
  } else if (call.kind != Collective::reduce_scatter) {
    native_.count = narrow<NativeCount>(units_.value());
  } else if (call.shares_vary) {
    for (int rank = 0; rank < comm.size(); ++rank) native_.counts.push_back(share_of(rank));
  } else {
    native_.count = share_of(0);
  }
}

void PendingReduction::set_buffers(const CommunicatorState& comm) {
  const Call& call = checked_.call;
  const memory::Payload& payload = checked_.reduction.payload();
  const auto wire_size = [&](Count items) { return units_in(items) * payload.unit_size(); };

  const bool is_in_place = call.in_place && call.kind != Collective::reduce_scatter;
  // Rank 0 of an exscan gets no result, but in place its buffer still holds the input.
  const Buffer target{call.receive.base, (is_in_place ? call.send.count : call.receive.count),
                      call.receive.layout};

  native_.receive = exposed(payload, target);
  if (native_.receive == nullptr || native_.kind != call.kind) {
    const bool keeps_a_share = native_.kind != call.kind;
    const Count before{keeps_a_share ? narrow<std::size_t>(call.shares.of(comm.rank()).first) : 0};
    // Never null: MPICH refuses that, even for an insignificant buffer.
    native_.receive = output_.at_least(
        std::max(Bytes{1}, wire_size(keeps_a_share ? call.send.count : target.count)));
    staged_result_ =
        output_.bytes().subspan(wire_size(before).value(), wire_size(call.receive.count).value());
  }

  const Bytes input_size = wire_size(call.send.count);
  native_.send = call.in_place ? nullptr : exposed(payload, call.send);
  if (is_in_place) {
    native_.send = MPI_IN_PLACE;
    if (output_.size() > 0) staged_input_ = output_.bytes().first(input_size.value());
  } else if (native_.send == nullptr) {
    native_.send = input_.at_least(std::max(Bytes{1}, input_size));
    staged_input_ = input_.bytes().first(input_size.value());
  }
}

void PendingReduction::read_input() {
  memory::Payload& payload = checked_.reduction.payload();
  payload.start();
  if (!staged_input_.empty()) payload.encode(checked_.call.send, Count{}, staged_input_);
  payload.finish();
}

void PendingReduction::write_result() {
  form_.rethrow_failure();
  memory::Payload& payload = checked_.reduction.payload();
  if (!staged_result_.empty()) payload.decode(staged_result_, checked_.call.receive, Count{});
  payload.finish();
}

}  // namespace allfold::mpi
