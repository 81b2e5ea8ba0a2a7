#include "mpi/stamping.hpp"

namespace allfold::mpi {
namespace {

std::uint8_t type_code_of(const ConstBuffer& buffer) {
  if (buffer.size().is_zero()) return Stamp::any_type;
  const Layout& layout = *buffer.layout;
  if (const auto element = layout.uniform_element()) return type_code(*element);
  std::uint64_t kinds = 0;
  for (const Element element : layout.mixed_elements()) kinds |= kinds_in(element);
  const Layout::Node* first = &layout.root();
  while (!first->is_leaf()) first = &first->children->front();
  return type_code(first->element.value, kinds);
}

/// Where all ranks know all shares, they must know the same.
Stamp with_shares(Stamp stamp, const Call& call, const Layout& layout, int ranks) {
  if (!call.shares_vary) return stamp;
  std::uint64_t hash = 1;
  for (int rank = 0; !has_root(call.kind) && rank < ranks; ++rank)
    hash = (hash + (call.shares.of(rank).count * layout.size()).value()) * 0x100000001b3;
  return stamp.with(hash);
}

}  // namespace

Stamp stamp_of(const CheckedReduction& checked, const Options& options, int ranks) {
  const auto& [reduction, call] = checked;
  const Op op = reduction.op();
  Stamp stamp =
      stamp_of(call.kind, call.root, op.is_builtin() ? std::optional{op.builtin()} : std::nullopt,
               type_code_of(call.send));
  if (options.reproducible && !reduction.is_elementwise()) stamp = stamp.with(1);
  if (options.fill) stamp = stamp.with(std::bit_cast<std::uint64_t>(*options.fill));
  return with_shares(stamp, call, reduction.layout(), ranks);
}

Stamp stamp_of(const CheckedMove& checked, int ranks) {
  const Call& call = checked.call;
  // A root and an allgather are judged by the buffer that has all shares.
  const bool by_send =
      call.kind == Collective::scatter ? checked.send_type.has_value() : !checked.receive_type;
  const std::optional<Datatype>& type = by_send ? checked.send_type : checked.receive_type;
  const std::uint8_t code = moves_as_any_type(type->handle())
                                ? Stamp::any_type
                                : type_code_of(by_send ? call.send : ConstBuffer(call.receive));
  return with_shares(stamp_of(call.kind, call.root, std::nullopt, code), call, type->layout(),
                     ranks);
}

}  // namespace allfold::mpi
