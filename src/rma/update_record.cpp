#include "rma/update_record.hpp"

#include <cstring>

#include "kernels/pack.hpp"
#include "memory/stream_copy.hpp"

namespace allfold::mpi::rma {
namespace {

/// One operand shares a cache line with the rest; more are aligned for vectors.
std::size_t operands_offset(std::size_t strips, std::size_t count) {
  const std::size_t end = sizeof(UpdateRecord) + strips * sizeof(Strip);
  return count == 1 ? end : memory::whole_cache_lines(end);
}

void write_operands(const Update& update, const UpdatePiece& piece, std::byte* to,
                    node::StoreChoice& choice) {
  const ConstBuffer& origin = update.origin;
  const auto copy = [&] { kernels::gather(origin, piece.first, {to, piece.size()}); };
  if (piece.size() <= 8 * memory::cache_line || !origin.layout->is_array(origin.count))
    return copy();
  choice.write(piece.size(), [&](node::Stores stores) {
    if (stores == node::Stores::cached) return copy();
    memory::stream_copy({operands_of(update, piece, nullptr), piece.size()}, to);
  });
}

}  // namespace

bool UpdateRecord::try_write(int origin, const Update& update, UpdatePiece& piece,
                             std::int32_t reply, Workspace& workspace, Destination destination) {
  std::vector<Strip>& strips = workspace.strips;
  std::size_t offset = 0;
  for (;; piece.count = Count{piece.count.value() / 2}) {
    strips.clear();
    for_each_strip(update, piece, [&](const Strip& strip) { strips.push_back(strip); });
    offset = operands_offset(strips.size(), piece.count.value());
    if (offset + piece.size() <= node::Inbox::longest_record) break;
  }
  const std::size_t size = piece.op == no_op ? 0 : piece.size();
  return destination(offset + size, [&](std::byte* room) {
    auto* record = new (room) UpdateRecord{.base = update.target.base,
                                           .origin = origin,
                                           .reply = reply,
                                           .count = narrow<std::uint32_t>(piece.count.value()),
                                           .strip_count = narrow<std::uint16_t>(strips.size()),
                                           .op = piece.op,
                                           .compares = update.compare != nullptr};
    if (record->compares) std::memcpy(&record->compare, update.compare, size);
    std::ranges::copy(strips, reinterpret_cast<Strip*>(record + 1));
    if (size != 0) write_operands(update, piece, room + offset, workspace.stores);
  });
}

void UpdateRecord::apply_here(const Peers& peers) const {
  std::byte* old = reply < 0 ? nullptr : peers.inbox_area(origin).replies + reply;
  for (const Strip& strip : strips()) {
    if (old != nullptr) kernels::gather_strip(strip, base, old);
    if (changes_target(piece(), compares ? &compare : nullptr, old)) {
      kernels::combine_strip(op, strip, operands(), base);
    }
  }
}

void UpdateRecord::apply_for(int rank, const Peers& peers, RemoteCombiner& remote) const {
  const std::byte* old =
      remote.apply(rank, base, strips(), piece(), operands(), compares ? &compare : nullptr);
  if (reply >= 0) std::memcpy(peers.inbox_area(origin).replies + reply, old, piece().size());
}

const std::byte* UpdateRecord::operands() const {
  return reinterpret_cast<const std::byte*>(this) + operands_offset(strip_count, count);
}

}  // namespace allfold::mpi::rma
