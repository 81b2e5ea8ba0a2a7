#include "mpi/diagnosis/statement.hpp"

#include "core/settings.hpp"
#include "mpi/checked_call.hpp"

namespace allfold::mpi::diagnosis {
namespace {

Statement opening_statement(Collective kind, bool varies, int root, const CommunicatorState& state,
                            const Roster& roster) {
  Statement statement{function_for(kind, varies)};
  if (!has_root(kind)) return statement;
  if (state.is_inter() && (root == MPI_ROOT || root == MPI_PROC_NULL)) {
    statement.root = root == MPI_ROOT ? roster.self() : -1;
  } else if (root >= 0 && root < roster.peers().size) {
    statement.root = roster.peers().first + root;
  } else {
    fail(ErrorCode::invalid_root, "root is {}, but there are {} ranks", root, roster.peers().size);
  }
  return statement;
}

Content content_of(const Layout& item) {
  return {TypeSignature::of(item), item.size(), item.uniform_element().value_or(Element{})};
}

Content moved_content_of(const AnyType& type) {
  Content item = content_of(Datatype{type}.layout());
  item.matches_any_type = moves_as_any_type(type.handle) || item.element == Element{Scalar::byte};
  return item;
}

std::vector<Content> shares_of(const Content& item, const Amount& amount, int ranks) {
  Count total;
  const Shares shares = amount.shares(ranks, total);
  std::vector<Content> contents;
  contents.reserve(ranks);
  for (int rank = 0; rank < ranks; ++rank) contents.push_back(item.times(shares.of(rank).count));
  return contents;
}

}  // namespace

std::string Content::description() const {
  if (size.is_zero()) return "nothing";
  if (element == Element{}) return fmt::format("{} bytes of mixed types", size.value());
  return fmt::format("{} x {}", (size / size_of(element)).value(), name_of(element));
}

Testimony testify(const ReductionArguments& arguments, const Caller& caller,
                  const CommunicatorState& state, const Roster& roster) {
  Testimony own{
      opening_statement(arguments.kind, arguments.amount.varies(), arguments.root, state, roster)};
  if (own.statement.root == -1) return own;
  const CheckedCall checked{arguments, caller, state};
  const Content item = content_of(*checked.call.send.layout);
  Count count;
  if (arguments.kind == Collective::reduce_scatter) {
    own.expected = shares_of(item, arguments.amount, state.size());
    own.first_expected = roster.local().first;
    own.statement.share = own.expected[state.rank()];
    count = checked.call.send.count;
  } else {
    count = arguments.amount.count.as_count();
  }
  const engine::Signature& signature = checked.signature;
  own.statement.arithmetic = {
      .builtin = signature.op,
      .commutes = signature.commutes,
      .averages = signature.averages,
      .reproducible = caller.options.reproducible || settings().reproducible,
      .unit_size =
          signature.element == Element{} ? signature.item_size : size_of(signature.element),
      .operand = item.times(count)};
  return own;
}

Testimony testify(const MoveArguments& arguments, const Caller& caller,
                  const CommunicatorState& state, const Roster& roster) {
  if (!state.is_inter()) std::ignore = CheckedCall{arguments, caller, state};
  const Collective kind = arguments.kind;
  const bool varies = arguments.send_amount.varies() || arguments.receive_amount.varies();
  Testimony own{opening_statement(kind, varies, arguments.root, state, roster)};
  if (own.statement.root == -1 || kind == Collective::barrier) return own;
  if (kind == Collective::alltoall) {
    const int peers = roster.peers().size;
    own.expected =
        shares_of(moved_content_of(arguments.receive_type), arguments.receive_amount, peers);
    own.first_expected = roster.peers().first;
    own.offered = arguments.send == MPI_IN_PLACE ? own.expected
                                                 : shares_of(moved_content_of(arguments.send_type),
                                                             arguments.send_amount, peers);
    return own;
  }

  struct Side {
    const void* buffer;
    const Amount* amount;
    const AnyType* type;
  };
  Side single{arguments.receive, &arguments.receive_amount, &arguments.receive_type};
  Side divided{arguments.send, &arguments.send_amount, &arguments.send_type};
  if (kind == Collective::gather || kind == Collective::allgather) std::swap(single, divided);

  const bool is_root = own.statement.root == roster.self();
  if (is_root || kind == Collective::allgather) {
    own.expected = shares_of(moved_content_of(*divided.type), *divided.amount, roster.peers().size);
    own.first_expected = roster.peers().first;
  }
  if (single.buffer == MPI_IN_PLACE && !state.is_inter() && !own.expected.empty()) {
    own.statement.share = own.expected[state.rank()];
  } else if (!is_root || !state.is_inter()) {
    own.statement.share = moved_content_of(*single.type).times(single.amount->count.as_count());
  }
  return own;
}

}  // namespace allfold::mpi::diagnosis
