#include "rma/remote_combiner.hpp"

#include <cstring>

#include "kernels/combine.hpp"
#include "kernels/pack.hpp"

namespace allfold::mpi::rma {
namespace {

/// Reading this many bytes of holes costs less than asking for one more block.
constexpr std::size_t bearable_hole = 256;

std::size_t block_size(const Strip& strip) {
  return UpdatePiece{no_op, strip.element, {}, Count{strip.block_length}}.size();
}

Offset block_offset(const Strip& strip, std::size_t block) {
  return strip.offset + Offset{strip.stride}.times(block);
}

}  // namespace

void RemoteCombiner::apply(const Update& update, const UpdatePiece& piece) {
  strips_.clear();
  for_each_strip(update, piece, [&](const Strip& strip) { strips_.push_back(strip); });
  const std::byte* old = apply(update.rank, update.target.base, strips_, piece,
                               operands_of(update, piece, room(2)), update.compare);
  if (update.fetches()) kernels::scatter({old, piece.size()}, update.result, piece.first);
}

const std::byte* RemoteCombiner::apply(int rank, void* base, std::span<const Strip> strips,
                                       const UpdatePiece& piece, const std::byte* operands,
                                       const void* compare) {
  read(rank, base, strips);
  if (changes_target(piece, compare, old_values())) write(rank, base, strips, piece, operands);
  return old_values();
}

void RemoteCombiner::read(int rank, void* base, std::span<const Strip> strips) {
  Footprint span{strips[0].offset, strips[0].offset};
  std::size_t worth_reading = 0;
  for (const Strip& strip : strips) {
    const Offset last = block_offset(strip, strip.blocks - 1);
    span.begin = std::min({span.begin, strip.offset, last});
    span.end =
        std::max(span.end, std::max(strip.offset, last) + to_offset(Bytes{block_size(strip)}));
    worth_reading += strip.blocks * (block_size(strip) + bearable_hole);
  }
  const bool is_one_block = strips.size() == 1 && strips[0].blocks == 1;
  // In a dynamic window, the holes may not exist.
  if (is_one_block || (span.size().value() <= worth_reading && !peers_.is_dynamic())) {
    std::byte* copy = is_one_block ? old_values() : wire_.at_least(span.size());
    const iovec whole{displace(base, span.begin), span.size().value()};
    copy_remotely(peers_, rank, Direction::read, {&whole, 1}, copy);
    if (is_one_block) return;
    for (const Strip& strip : strips) {
      kernels::gather_strip(strip, displace(copy, Offset{} - span.begin), old_values());
    }
    return;
  }
  stretches_.clear();
  for (const Strip& strip : strips) {
    for (std::size_t block = 0; block < strip.blocks; ++block) {
      stretches_.push_back({displace(base, block_offset(strip, block)), block_size(strip)});
    }
  }
  std::byte* blocks = wire_.at_least(Bytes{piece_bytes});
  copy_remotely(peers_, rank, Direction::read, stretches_, blocks);
  for (Strip strip : strips) {
    strip.offset = {};
    strip.stride = narrow<std::int64_t>(block_size(strip));
    kernels::gather_strip(strip, blocks, old_values());
    blocks += strip.blocks * block_size(strip);
  }
}

void RemoteCombiner::write(int rank, void* base, std::span<const Strip> strips,
                           const UpdatePiece& piece, const std::byte* operands) {
  const Element element = piece.element;
  kernels::array_kernel(piece.op, element)(operands, old_values(), new_values(),
                                           piece.count.value());
  const std::size_t size = size_of(element).value();
  const std::size_t extent = extent_of(element).value();
  const std::size_t index = index_offset(element).value();
  stretches_.clear();
  wire_.at_least(Bytes{piece_bytes});
  wire_size_ = 0;
  for (const Strip& strip : strips) {
    const std::size_t first = strip.payload_offset / size * extent;
    const std::size_t step = strip.payload_stride / size * extent;
    for (std::size_t block = 0; block < strip.blocks; ++block) {
      std::byte* address = displace(base, block_offset(strip, block));
      const std::size_t offset = first + block * step;
      if (!has_padding(element)) {
        note_change(address, offset, block_size(strip));
        continue;
      }
      for (std::size_t at = 0; at < strip.block_length * extent; at += extent) {
        note_change(address + at, offset + at, traits_of(element.value).size);
        note_change(address + at + index, offset + at + index, traits_of(element.index).size);
      }
    }
  }
  copy_remotely(peers_, rank, Direction::write, stretches_, wire_.data());
}

void RemoteCombiner::note_change(std::byte* address, std::size_t offset, std::size_t size) {
  const std::byte* value = new_values() + offset;
  if (std::memcmp(old_values() + offset, value, size) == 0) return;
  std::memcpy(wire_.data() + std::exchange(wire_size_, wire_size_ + size), value, size);
  if (!stretches_.empty() &&
      static_cast<std::byte*>(stretches_.back().iov_base) + stretches_.back().iov_len == address) {
    stretches_.back().iov_len += size;
  } else {
    stretches_.push_back({address, size});
  }
}

}  // namespace allfold::mpi::rma
