#pragma once

#include "cuda/chunk_cells.hpp"

namespace allfold::cuda {

/// Turns the cells into a chunk, with the choices of `codec::CodeWriter`. It writes nothing past
/// the chunk, where another block of threads is at work.
class ChunkWriter {
 public:
  /// Plans the chunk.
  __device__ ChunkWriter(Cells& cells, Directory& directory, unsigned count, unsigned value_size,
                         bool has_masks)
      : cells_{cells},
        directory_{directory},
        count_{count},
        value_size_{value_size},
        integers_{count} {
    if (has_masks) plan_masks();
    take_differences(has_masks);
    width_ = codec::block_width(differences_);
    widths_before_ = width_ | width_ << 16;
    const unsigned total = directory.scan(widths_before_, [](unsigned a, unsigned b) {
      return ::max(a, b) / 0x10000 * 0x10000 | (a + b) % 0x10000;
    });
    widths_before_ %= 0x10000;
    top_ = total >> 16;
    packed_size_ = codec::block_size(total % 0x10000);
  }

  [[nodiscard]] __device__ unsigned size() const {
    return codec::padded(blocks_start() + packed_size_);
  }

  /// The cells are lost.
  __device__ void write(std::byte* chunk) const {
    if (flags_ != 0) write_masked(chunk + codec::header_size);
    write_widths(chunk + integers_start_);
    if (threadIdx.x == 0)
      codec::finish_chunk(chunk, chunk + blocks_start() + packed_size_, count_, flags_);
    if (packed_size_ == 0) return;
    __syncthreads();
    top_ <= 16 ? pack<1>() : pack<4>();
    __syncthreads();
    std::byte* to = chunk + blocks_start();
    const Stretch stretch{to, packed_size_};
    const auto* words = reinterpret_cast<const std::uint32_t*>(cells_.padded);
#pragma unroll 2
    for (unsigned word = threadIdx.x; word < stretch.words; word += team_size) {
      reinterpret_cast<std::uint32_t*>(to + stretch.head)[word] =
          __funnelshift_r(words[word], words[word + 1], 8 * stretch.head);
    }
    if (stretch.loose < packed_size_)
      to[stretch.loose] = reinterpret_cast<const std::byte*>(words)[stretch.loose];
  }

 private:
  [[nodiscard]] __device__ unsigned blocks() const { return (integers_ + share - 1) / share; }
  [[nodiscard]] __device__ unsigned blocks_start() const {
    return integers_start_ +
           (integers_ == 0 ? 0
                           : codec::integer_header_size + codec::width_table_size(blocks(), top_));
  }
  [[nodiscard]] __device__ bool has(unsigned which) const { return (flags_ >> which & 1) != 0; }

  /// The word of a class's mask that holds this thread's row. Later threads have zeros.
  [[nodiscard]] __device__ std::uint64_t mask_word(unsigned which) const {
    const auto half = [&](unsigned row) -> std::uint64_t {
      const unsigned repeats = directory_.repeats[row];
      return which == codec::fills     ? cells_.fills[row]
             : which == codec::repeats ? repeats
                                       : cells_.exceptions[row] & ~repeats;
    };
    return threadIdx.x < rows ? half(threadIdx.x & ~1U) | half(threadIdx.x | 1) << 32 : 0;
  }

  /// Each of the first threads takes a row.
  __device__ void plan_masks() {
    const unsigned row = threadIdx.x;
    const unsigned exceptions = row < rows ? cells_.exceptions[row] : 0;
    const unsigned integers =
        row < rows ? present_in(row, count_) & ~cells_.fills[row] & ~exceptions : 0;
    unsigned before = __popc(integers) | __popc(exceptions) << 16;
    const unsigned total = directory_.scan(before);
    integers_ = total & 0xffff;
    unsigned literals = total >> 16;
    flags_ = unsigned{integers_ + literals != count_} << codec::fills;
    if (literals >= codec::least_repeats) {
      if (exceptions != 0 && before >> 16 == 0)
        directory_.notice = cells_.at(row * warp_size + __ffs(static_cast<int>(exceptions)) - 1);
      unsigned repeats_before = count_repeats();
      if (const unsigned repeats = directory_.scan(repeats_before);
          repeats >= codec::least_repeats) {
        flags_ |= 1U << codec::repeats;
        literals -= repeats;
        before -= repeats_before << 16;
      }
    }
    flags_ |= unsigned{literals != 0} << codec::literals;
    if (row < rows) {
      if (!has(codec::repeats)) directory_.repeats[row] = 0;
      directory_.integers[row] = integers;
      directory_.integers_before[row] = static_cast<std::uint16_t>(before);
      directory_.literals_before[row] = static_cast<std::uint16_t>(before >> 16);
    }
    __syncthreads();
    // The second row of a word counts it, so that both learn its number.
    for (unsigned which = 0; which < codec::class_count; ++which)
      mixed_before_ |= unsigned{row % 2 == 1 && codec::is_mixed(mask_word(which))} << 8 * which;
    mixed_ = directory_.scan(mixed_before_);
    integers_start_ += __popc(flags_) * codec::mask_summary_size +
                       8 * (mixed_ % 256 + (mixed_ >> 8) % 256 + (mixed_ >> 16)) +
                       (literals + unsigned{has(codec::repeats)}) * value_size_;
  }

  /// Marks the exceptions that equal the first, and gives how many this thread's row has.
  __device__ unsigned count_repeats() {
    __syncthreads();
    repeated_ = directory_.notice;
#pragma unroll 1
    for (unsigned step = 0; step < share; ++step) {
      const unsigned same = __ballot_sync(all_lanes, cells_.at_step(step) == repeated_);
      if (this_lane() == 0)
        directory_.repeats[row_at(step)] = same & cells_.exceptions[row_at(step)];
    }
    __syncthreads();
    return threadIdx.x < rows ? __popc(directory_.repeats[threadIdx.x]) : 0;
  }

  __device__ void take_differences(bool has_masks) {
    const unsigned start = threadIdx.x * share;
    const auto subtract = [&](auto integer_at) {
      std::uint64_t last = first_;
#pragma unroll
      for (unsigned at = 0; at < share; ++at) {
        const std::uint64_t next = integer_at(at, last);
        differences_[at] = static_cast<std::int64_t>(next - last);
        last = next;
      }
    };
    if (start >= integers_) return;
    if (has_masks) {
      IntegerPlaces places{directory_, start == 0 ? 0 : start - 1};
      first_ = cells_.at(places.next());
      subtract([&](unsigned at, std::uint64_t last) {
        return start + at != 0 && start + at < integers_ ? cells_.at(places.next()) : last;
      });
    } else {
      first_ = cells_.at(start == 0 ? 0 : start - 1);
      std::uint64_t* own = &cells_.at(start);
      for (unsigned at = integers_ - start; at < share; ++at) own[at] = own[at - 1];
      subtract([&](unsigned at, std::uint64_t /*last*/) { return own[at]; });
    }
  }

  __device__ void write_masked(std::byte* to) const {
    const unsigned row = threadIdx.x;
#pragma unroll 1
    for (unsigned which = 0; which < codec::class_count; ++which) {
      if (!has(which)) continue;
      const std::uint64_t word = mask_word(which);
      // A warp has 16 words. This brings them to its lanes, twice over.
      const std::uint64_t gathered = __shfl_sync(all_lanes, word, 2 * this_lane() % warp_size);
      const unsigned summaries = __ballot_sync(
          all_lanes, this_lane() < 16 ? codec::is_mixed(gathered) : gathered + 1 == 0);
      if (row < rows && this_lane() < 2)
        put(static_cast<std::uint16_t>(summaries >> 16 * this_lane()),
            to + 8 * this_lane() + row / warp_size * 2);
      to += codec::mask_summary_size;
      if (codec::is_mixed(word))
        put(static_cast<std::uint32_t>(word >> row % 2 * 32),
            to + 8 * (mixed_before_ >> 8 * which & 255) + row % 2 * 4);
      to += 8 * (mixed_ >> 8 * which & 255);
    }
    if (has(codec::repeats)) {
      if (row == 0) put_bits(repeated_, to, value_size_);
      to += value_size_;
    }
    if (!has(codec::literals)) return;
    directory_.for_each_literal(cells_, [&](unsigned step, unsigned number) {
      put_bits(cells_.at_step(step), to + number * value_size_, value_size_);
    });
  }

  __device__ void write_widths(std::byte* to) const {
    const unsigned block = threadIdx.x;
    const unsigned pair = width_ | __shfl_down_sync(all_lanes, width_, 1) << 4;
    if (block >= blocks()) return;
    if (block == 0) {
      put(first_, to);
      to[sizeof first_] = static_cast<std::byte>(top_);
    }
    to += codec::integer_header_size;
    if (top_ >= 16) {
      to[block] = static_cast<std::byte>(width_);
    } else if (top_ != 0 && block % 2 == 0) {
      to[block / 2] = static_cast<std::byte>(pair);
    }
  }

  /// Into the cells. A block is a whole number of 16-bit words, and a difference at most `pieces`.
  template <unsigned pieces>
  __device__ void pack() const {
    std::uint16_t* to = reinterpret_cast<std::uint16_t*>(cells_.padded) + widths_before_;
    unsigned bits = 0;
    unsigned used = 0;
#pragma unroll
    for (unsigned at = 0; at < share * pieces; ++at) {
      const unsigned skipped = at % pieces * 16;
      const unsigned length = ::min(width_ - ::min(width_, skipped), 16U);
      bits |= (static_cast<unsigned>(differences_[at / pieces] >> skipped) & ((1U << length) - 1))
              << used;
      used += length;
      if (used < 16) continue;
      *to++ = static_cast<std::uint16_t>(bits);
      bits >>= 16;
      used -= 16;
    }
  }

  Cells& cells_;
  Directory& directory_;
  unsigned count_;
  unsigned value_size_;
  unsigned integers_;
  unsigned integers_start_ = codec::header_size;
  unsigned flags_ = 0;
  unsigned mixed_ = 0;  // A byte for each class: how many words of its mask are mixed.
  unsigned top_;
  unsigned packed_size_;
  std::uint64_t repeated_ = 0;

  // Of this thread alone.
  unsigned mixed_before_ = 0;
  unsigned width_;
  unsigned widths_before_;
  std::uint64_t first_ = 0;  // The integer that its differences start from.
  std::int64_t differences_[share]{};
};

}  // namespace allfold::cuda
