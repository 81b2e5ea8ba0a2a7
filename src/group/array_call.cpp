#include "group/array_call.hpp"

#include <algorithm>

namespace allfold::group {
namespace {

const Layout& layout_of(Scalar scalar) {
  static const auto layouts = [] {
    std::array<Layout, scalar_table.size()> all;
    for (std::size_t row = 1; row < all.size(); ++row)
      all[row] = Layout::of({static_cast<Scalar>(row)});
    return all;
  }();
  return layouts.at(static_cast<std::size_t>(scalar));
}

void* pointer_to(std::uintptr_t address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

Buffer take_list(std::span<const Block> blocks, const Layout& layout, Shares& shares) {
  std::uintptr_t base = UINTPTR_MAX;
  for (const Block& block : blocks) {
    if (block.count != 0) base = std::min(base, block.address);
  }
  std::vector<Shares::Share> listed;
  Count total;
  for (const Block& block : blocks) {
    const std::size_t distance = block.count != 0 ? block.address - base : 0;
    if (distance % layout.size().value() != 0) throw NeedsCopy{};
    listed.push_back({Count{block.count}, narrow<std::int64_t>(distance / layout.size().value())});
    total += Count{block.count};
  }
  shares = Shares{std::move(listed)};
  return {total.is_zero() ? nullptr : pointer_to(base), total, &layout};
}

Buffer take_side(const char* name, std::span<const Block> blocks, BufferTraits side,
                 const ArrayArguments& arguments, int rank, int ranks, Shares& shares) {
  const Layout& layout = layout_of(arguments.scalar);
  if (!side.counts(rank == arguments.root)) return {nullptr, {}, &layout};
  const bool is_list = side.is_divided && arguments.is_listed;
  if (const std::size_t expected = is_list ? ranks : 1; blocks.size() != expected) {
    fail(ErrorCode::invalid_count, "the {} has {} tensors, but must have {}", name, blocks.size(),
         expected);
  }
  if (is_list) return take_list(blocks, layout, shares);
  const auto [address, count] = blocks.front();
  if (side.is_divided && count % ranks != 0) {
    fail(ErrorCode::invalid_count, "the {} has {} elements, which {} ranks cannot share equally",
         name, count, ranks);
  }
  if (side.is_divided) shares = Shares{Count{count / ranks}};
  return {pointer_to(address), Count{count}, &layout};
}

bool have_overlap(std::span<const Block> inputs, std::span<const Block> outputs,
                  std::size_t width) {
  const auto end_of = [&](Block block) { return block.address + block.count * width; };
  if (inputs.size() == 1 || outputs.size() == 1) {
    return std::ranges::any_of(inputs, [&](Block input) {
      return std::ranges::any_of(outputs, [&](Block output) {
        return std::max(input.address, output.address) < std::min(end_of(input), end_of(output));
      });
    });
  }
  std::vector<std::pair<Block, bool>> all;
  for (const Block input : inputs) all.emplace_back(input, false);
  for (const Block output : outputs) all.emplace_back(output, true);
  std::ranges::sort(all, {}, [](const auto& entry) { return entry.first.address; });
  std::array<std::uintptr_t, 2> reach{};
  for (const auto& [block, is_output] : all) {
    if (block.count != 0 && block.address < reach[is_output ? 0 : 1]) return true;
    reach[is_output ? 1 : 0] = std::max(reach[is_output ? 1 : 0], end_of(block));
  }
  return false;
}

/// Compares what this rank sends to itself with what it expects.
void settle_own_block(Call& call, const ArrayArguments& arguments, int rank) {
  const CollectiveTraits& traits = traits_of(call.kind);
  const ConstBuffer sent = traits.send.is_divided ? call.send_block(rank) : call.send;
  const Buffer room = traits.receive.is_divided ? call.receive_block(rank) : call.receive;
  if (sent.count != room.count) {
    fail(ErrorCode::invalid_count,
         "this rank's part has {} elements in the input, but {} in the output", sent.count.value(),
         room.count.value());
  }
  if (!have_overlap(arguments.send, arguments.receive, call.send.layout->size().value())) return;
  const bool is_divided_input = traits.send.is_divided && call.kind != Collective::scatter;
  // `[tensor] * ranks` is a list in which every block is this rank's own.
  const auto& list = traits.send.is_divided ? arguments.send : arguments.receive;
  const auto is_own = [&](Block block) {
    const Block own{reinterpret_cast<std::uintptr_t>(room.base), room.count.value()};
    return have_overlap({&block, 1}, {&own, 1}, room.layout->size().value());
  };
  if (is_divided_input || sent.base != room.base || std::ranges::count_if(list, is_own) > 1)
    throw NeedsCopy{};
  call.in_place = true;
}

}  // namespace

ArrayCall::ArrayCall(const ArrayArguments& arguments, int rank, int ranks)
    : call{arguments.kind, arguments.root},
      terms{.averages = arguments.averages, .options = arguments.options} {
  const CollectiveTraits& traits = traits_of(call.kind);
  if (call.root < 0 || call.root >= ranks)
    fail(ErrorCode::invalid_root, "the root is {}, but there are {} ranks", call.root, ranks);
  call.send =
      take_side("input", arguments.send, traits.send, arguments, rank, ranks, call.send_shares);
  call.receive = take_side("output", arguments.receive, traits.receive, arguments, rank, ranks,
                           call.receive_shares);
  call.shares_vary = arguments.is_listed;
  call.sizes_must_match = true;
  if (traits.send.counts(rank == call.root) && traits.receive.counts(rank == call.root))
    settle_own_block(call, arguments, rank);
  if (traits.reduces) terms.op = arguments.op.value_or(sum);
  signature = engine::signature_of(call, terms, ranks, traits.reduces ? ranks : 1);
}

std::string ArrayCall::description() const {
  const std::string_view name = traits_of(call.kind).name;
  if (call.kind == Collective::barrier) return std::string{name};
  const std::string op =
      terms.op ? fmt::format("{} of ", terms.averages ? "avg" : name_of(*terms.op)) : "";
  return fmt::format("{} ({}{} {})", name, op,
                     std::max(call.send.count, call.receive.count).value(),
                     name_of(call.send.layout->root().element));
}

}  // namespace allfold::group
