#pragma once

#include "cuda/chunk_cells.hpp"

namespace allfold::cuda {

/// Quantises values into the cells, and gives whether they need masks.
__device__ __forceinline__ bool read_values(const CodecJob& job, const std::byte* from,
                                            unsigned count, Cells& cells) {
  return __syncthreads_or(with_float(job.scalar, [&]<class T>(T /*zero*/) {
           const codec::Quantiser quantiser = job.quantiser;
           const std::byte* own = from + index_at(0) * sizeof(T);
           bool are_all_near =
               count == codec::mask_length && is_aligned<T>(from) &&
               !(quantiser.has_fill &&
                 codec::is_near(quantiser, kernels::from_bits<T>(quantiser.fill_bits))) &&
               !quantiser.reaches_fill(INT64_MAX);
           if (are_all_near) {
             T values[share];  // All loads start before the first is needed.
#pragma unroll
             for (unsigned step = 0; step < share; ++step)
               values[step] = load<T>(own + step * warp_size * sizeof(T), true);
#pragma unroll
             for (unsigned step = 0; step < share; ++step) {
               are_all_near &= codec::is_near(quantiser, values[step]);
               cells.at_step(step) =
                   static_cast<std::uint64_t>(codec::integer_near(quantiser, values[step]));
             }
           }
           if (__all_sync(all_lanes, are_all_near)) {
             cells.set_masks(0, 0);
             return false;
           }
           return cells.set_codes<2>(count, [&](unsigned step) {
             return codec::quantise(quantiser, index_at(step) < count
                                                   ? get<T>(own + step * warp_size * sizeof(T))
                                                   : T{});
           });
         })) != 0;
}

/// Brings a chunk that is not raw into the cells, with the checks of `codec::parse_chunk`. Its
/// header has been checked.
class ChunkReader {
 public:
  __device__ ChunkReader(const CodecJob& job, const std::byte* chunk, codec::Header header,
                         Cells& cells, Directory& directory)
      : chunk_{chunk},
        cells_{cells},
        directory_{directory},
        size_{static_cast<unsigned>(header.size)},
        count_{static_cast<unsigned>(header.count)},
        flags_{header.flags},
        value_size_{value_size_of(job.scalar)},
        has_fill_{job.quantiser.has_fill} {}

  /// Gives false if the chunk is malformed. One without masks can be added to the integers of a
  /// `total` on the way, and its own cells are then only scratch.
  __device__ bool read(Cells* total) {
    if (flags_ > codec::raw_flag || (has(codec::fills) && !has_fill_) || !read_masks())
      return false;
    const std::byte* repeated = chunk_ + used_;
    const std::byte* literals = repeated + (has(codec::repeats) ? value_size_ : 0);
    used_ = static_cast<unsigned>(literals - chunk_) + literals_ * value_size_;
    if (!(integers_ == 0 ? codec::padded(used_) == size_ : read_integers(total))) return false;
    if (has(codec::repeats)) {
      const std::uint64_t bits = get_bits(repeated, value_size_);
#pragma unroll 1
      for (unsigned step = 0; step < share; ++step) {
        if ((directory_.repeats[row_at(step)] >> this_lane() & 1) != 0) cells_.at_step(step) = bits;
      }
    }
    if (has(codec::literals)) {
      directory_.for_each_literal(cells_, [&](unsigned step, unsigned number) {
        cells_.at_step(step) = get_bits(literals + number * value_size_, value_size_);
      });
    }
    __syncthreads();
    return true;
  }

 private:
  [[nodiscard]] __device__ bool has(unsigned which) const { return (flags_ >> which & 1) != 0; }

  /// Each of the first threads takes a row.
  __device__ bool read_masks() {
    const unsigned row = threadIdx.x;
    if (row < rows) cells_.fills[row] = cells_.exceptions[row] = 0;
    if (flags_ == 0) return true;
    unsigned unmasked = present_in(row, count_);
    unsigned clashes = 0;
    unsigned masks[codec::class_count]{};
#pragma unroll
    for (unsigned which = 0; which < codec::class_count; ++which) {
      if (!has(which)) continue;
      if (used_ + codec::mask_summary_size > size_) return false;
      const auto mixed = get<std::uint64_t>(chunk_ + used_);
      const auto full = get<std::uint64_t>(chunk_ + used_ + 8);
      const std::byte* words = chunk_ + used_ + codec::mask_summary_size;
      used_ += codec::mask_summary_size + 8 * __popcll(mixed);
      if ((mixed & full) != 0 || used_ > size_) return false;
      if (row >= rows) continue;
      const unsigned word = row / 2;
      masks[which] = (mixed >> word & 1) != 0
                         ? get<std::uint32_t>(words + 8 * __popcll(mixed & codec::low_bits(word)) +
                                              row % 2 * 4)
                         : 0 - static_cast<unsigned>(full >> word & 1);
      clashes |= masks[which] & ~unmasked;
      unmasked &= ~masks[which];
    }
    unsigned before = __popc(unmasked) | __popc(masks[codec::literals]) << 16;
    const unsigned total = directory_.scan(before);
    integers_ = total & 0xffff;
    literals_ = total >> 16;
    if (row < rows) {
      cells_.fills[row] = masks[codec::fills];
      cells_.exceptions[row] = masks[codec::repeats] | masks[codec::literals];
      directory_.repeats[row] = masks[codec::repeats];
      directory_.integers[row] = unmasked;
      directory_.integers_before[row] = static_cast<std::uint16_t>(before);
      directory_.literals_before[row] = static_cast<std::uint16_t>(before >> 16);
    }
    return __syncthreads_or(clashes) == 0;
  }

  __device__ bool read_integers(Cells* sum) {
    if (used_ + codec::integer_header_size > size_) return false;
    const auto first = get<std::uint64_t>(chunk_ + used_);
    const auto top = static_cast<unsigned>(chunk_[used_ + sizeof first]);
    const std::byte* table = chunk_ + used_ + codec::integer_header_size;
    const unsigned blocks = (integers_ + share - 1) / share;
    used_ += codec::integer_header_size + codec::width_table_size(blocks, top);
    if (used_ > size_ || top > 64) return false;
    const unsigned block = threadIdx.x;
    unsigned width = 0;
    if (block < blocks && top != 0) {
      width = top >= 16 ? static_cast<unsigned>(table[block])
                        : static_cast<unsigned>(table[block / 2]) >> block % 2 * 4 & 15;
    }
    // Above their sum, this counts the widths that are the top. One beyond it spoils the sum.
    unsigned before = (width > top ? 0x8000 : width) + (width == top ? 1U << 23 : 0);
    const unsigned total = directory_.scan(before);
    const unsigned packed_size = codec::block_size(total % (1U << 23));
    if ((top != 0 && total >> 23 == 0) || codec::padded(used_ + packed_size) != size_) return false;

    const unsigned start =
        stage(chunk_ + used_, packed_size) + 8 * codec::block_size(before % (1U << 23));
    std::uint64_t sums[share];
    top <= 16 ? unpack_narrow(start, width, sums) : unpack_wide(start, width, sums);
    std::uint64_t base = sums[share - 1];
    directory_.scan(base);
    base += first;
    if (sum != nullptr) {
#pragma unroll
      for (unsigned at = 0; at < share; ++at) (&sum->at(block * share))[at] += base + sums[at];
    } else if (flags_ == 0) {
#pragma unroll
      for (unsigned at = 0; at < share; ++at) (&cells_.at(block * share))[at] = base + sums[at];
    } else if (block < blocks) {
      IntegerPlaces places{directory_, block * share};
#pragma unroll
      for (unsigned at = 0; at < share; ++at) {
        if (block * share + at < integers_) cells_.at(places.next()) = base + sums[at];
      }
    }
    return true;
  }

  /// Copies bytes into the cells, and gives the bit at which they start there.
  __device__ unsigned stage(const std::byte* from, unsigned size) const {
    const Stretch stretch{from, size};
    auto* words = reinterpret_cast<std::uint32_t*>(cells_.padded) + 1;
#pragma unroll 4
    for (unsigned word = threadIdx.x; word < stretch.words; word += team_size)
      words[word] = reinterpret_cast<const std::uint32_t*>(from + stretch.head)[word];
    if (stretch.loose < size)
      (reinterpret_cast<std::byte*>(words) - stretch.head)[stretch.loose] = from[stretch.loose];
    __syncthreads();
    return 8 * (4 - stretch.head);
  }

  [[nodiscard]] __device__ unsigned staged_bits_from(unsigned bit) const {
    const std::uint32_t* words = reinterpret_cast<const std::uint32_t*>(cells_.padded) + bit / 32;
    return __funnelshift_r(words[0], words[1], bit);
  }

  // These two give the running sums of a block's differences. `bfe` extends the sign, and gives 0
  // for a width of 0.
  __device__ void unpack_narrow(unsigned bit, unsigned width, std::uint64_t (&sums)[share]) const {
    int sum = 0;
#pragma unroll
    for (unsigned at = 0; at < share; ++at) {
      int difference;
      asm("bfe.s32 %0, %1, %2, %3;"
          : "=r"(difference)
          : "r"(staged_bits_from(bit + at / 2 * 2 * width)), "r"(at % 2 * width), "r"(width));
      sums[at] = static_cast<std::uint64_t>(std::int64_t{sum += difference});
    }
  }

  __device__ void unpack_wide(unsigned bit, unsigned width, std::uint64_t (&sums)[share]) const {
    std::uint64_t sum = 0;
#pragma unroll
    for (unsigned at = 0; at < share; ++at, bit += width) {
      const std::uint64_t field =
          std::uint64_t{staged_bits_from(bit + 32)} << 32 | staged_bits_from(bit);
      std::uint64_t difference;
      asm("bfe.s64 %0, %1, 0, %2;" : "=l"(difference) : "l"(field), "r"(width));
      sums[at] = sum += difference;
    }
  }

  const std::byte* chunk_;
  Cells& cells_;
  Directory& directory_;
  unsigned size_;
  unsigned count_;
  unsigned flags_;
  unsigned value_size_;
  bool has_fill_;
  unsigned used_ = codec::header_size;
  unsigned integers_ = count_;
  unsigned literals_ = 0;
};

}  // namespace allfold::cuda
