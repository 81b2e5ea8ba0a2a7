#pragma once

#include <cub/block/block_scan.cuh>

#include "core/floats.hpp"
#include "cuda/access.hpp"
#include "cuda/warp.hpp"
#include "memory/device/codec_job.hpp"

/// A block of threads works on one chunk, which it sees in two ways. For global memory, a row of 32
/// values is one step of a warp, so accesses are whole sectors and a ballot gives 32 bits of a
/// mask. For packing, each thread takes one block of 16 integers. Shared memory lies between the
/// two.
///
/// All threads call these functions together, and each function ends after a barrier.
namespace allfold::cuda {

using memory::CodecJob;

inline constexpr unsigned team_size = codec::max_blocks;
inline constexpr unsigned share = codec::block_length;
inline constexpr unsigned rows = codec::mask_length / warp_size;

/// The row that this warp takes at a step from 0 to `share - 1`.
__device__ __forceinline__ unsigned row_at(unsigned step) {
  return threadIdx.x / warp_size * share + step;
}
__device__ __forceinline__ unsigned index_at(unsigned step) {
  return row_at(step) * warp_size + this_lane();
}

/// The bits of a row that stand for one of `count` values.
__device__ __forceinline__ unsigned present_in(unsigned row, unsigned count) {
  return static_cast<unsigned>(codec::present_bits(count, row / 2) >> row % 2 * warp_size);
}

/// One chunk as codes.
struct alignas(16) Cells {
  /// A gap after every 16 keeps the threads' blocks in different banks. While a chunk is packed or
  /// unpacked, its bytes lie here instead.
  std::uint64_t padded[codec::mask_length + team_size];
  std::uint32_t fills[rows];
  std::uint32_t exceptions[rows];

  /// An integer, or an exception's bits.
  __device__ std::uint64_t& at(unsigned index) { return padded[index + index / share]; }
  __device__ std::uint64_t& at_step(unsigned step) {
    return (&at(index_at(0)))[step * (warp_size + 2)];
  }

  template <class T, bool has_masks>
  __device__ codec::Code<T> code(unsigned step) {
    const std::uint64_t cell = at_step(step);
    if (has_masks && (fills[row_at(step)] >> this_lane() & 1) != 0)
      return {codec::Kind::fill, 0, {}};
    if (has_masks && (exceptions[row_at(step)] >> this_lane() & 1) != 0)
      return {codec::Kind::exception, 0, kernels::from_bits<T>(cell)};
    return {codec::Kind::integer, static_cast<std::int64_t>(cell), {}};
  }

  /// Sets each of this warp's codes to `next(step)`, which may read the old one. Gives true in some
  /// lane if any is no integer. No barrier follows.
  template <unsigned unrolled, class Next>
  __device__ bool set_codes(unsigned count, Next next) {
    unsigned own_fills = 0;
    unsigned own_exceptions = 0;
#pragma unroll unrolled
    for (unsigned step = 0; step < share; ++step) {
      const auto made = next(step);
      const bool is_masked = made.kind != codec::Kind::integer && index_at(step) < count;
      at_step(step) = static_cast<std::uint64_t>(made.integer);
      const unsigned masked = __ballot_sync(all_lanes, is_masked);
      if (masked == 0) continue;
      if (is_masked) at_step(step) = kernels::bits_of(made.exception);
      const unsigned filled = __ballot_sync(all_lanes, made.kind == codec::Kind::fill) & masked;
      if (this_lane() != step) continue;
      own_fills = filled;
      own_exceptions = masked & ~filled;
    }
    __syncwarp();
    set_masks(own_fills, own_exceptions);
    return (own_fills | own_exceptions) != 0;
  }

  /// Lane `step` gives those of that step.
  __device__ void set_masks(unsigned own_fills, unsigned own_exceptions) {
    if (this_lane() >= share) return;
    fills[row_at(this_lane())] = own_fills;
    exceptions[row_at(this_lane())] = own_exceptions;
  }
};

/// Where the integers and literals of a chunk with masks lie, and what else its threads exchange.
struct Directory {
  template <class T>
  using Scan = cub::BlockScan<T, team_size, cub::BLOCK_SCAN_WARP_SCANS>;

  std::uint32_t integers[rows];
  std::uint32_t repeats[rows];
  std::uint16_t integers_before[rows];
  std::uint16_t literals_before[rows];
  std::uint64_t notice;  ///< From one thread to all.
  union {
    Scan<std::uint32_t>::TempStorage narrow;
    Scan<std::uint64_t>::TempStorage wide;
  };

  /// Turns each thread's value into the combination of those before it, and gives that of all.
  template <class T, class Combine = ::cuda::std::plus<>>
  __device__ T scan(T& value, Combine combine = {}) {
    T total;
    Scan<T>{reinterpret_cast<typename Scan<T>::TempStorage&>(wide)}.ExclusiveScan(value, value, T{},
                                                                                  combine, total);
    __syncthreads();
    return total;
  }

  /// Calls `visit(step, number)` if the value of this lane at a step is a literal.
  template <class Visit>
  __device__ void for_each_literal(const Cells& cells, Visit visit) const {
#pragma unroll 1
    for (unsigned step = 0; step < share; ++step) {
      const unsigned row = row_at(step);
      const unsigned literals = cells.exceptions[row] & ~repeats[row];
      if ((literals >> this_lane() & 1) != 0)
        visit(step, literals_before[row] + __popc(literals & ((1U << this_lane()) - 1)));
    }
  }
};

/// Gives the places of a chunk's integers in order, from a number on that exists.
class IntegerPlaces {
 public:
  __device__ IntegerPlaces(const Directory& directory, unsigned number) : directory_{directory} {
    for (unsigned stride = rows / 2; stride != 0; stride /= 2)
      row_ += directory.integers_before[row_ + stride] <= number ? stride : 0;
    left_ = directory.integers[row_];
    for (unsigned skipped = directory.integers_before[row_]; skipped < number; ++skipped)
      left_ &= left_ - 1;
  }

  __device__ unsigned next() {
    while (left_ == 0) left_ = directory_.integers[++row_];
    const unsigned place = row_ * warp_size + __ffs(static_cast<int>(left_)) - 1;
    left_ &= left_ - 1;
    return place;
  }

 private:
  const Directory& directory_;
  unsigned row_ = 0;
  unsigned left_;
};

/// Between two places in global memory.
__device__ __forceinline__ void copy_together(const std::byte* from, std::byte* to, unsigned size) {
  const bool is_aligned =
      (reinterpret_cast<std::uintptr_t>(from) | reinterpret_cast<std::uintptr_t>(to)) % 4 == 0;
  const unsigned words = is_aligned ? size / 4 : 0;
#pragma unroll 4
  for (unsigned word = threadIdx.x; word < words; word += team_size)
    reinterpret_cast<std::uint32_t*>(to)[word] = reinterpret_cast<const std::uint32_t*>(from)[word];
#pragma unroll 1
  for (unsigned at = 4 * words + threadIdx.x; at < size; at += team_size) to[at] = from[at];
}

/// A stretch of global memory as a few bytes, aligned words, and a few bytes.
struct Stretch {
  __device__ Stretch(const std::byte* start, unsigned bytes)
      : head{::min(bytes, static_cast<unsigned>(-reinterpret_cast<std::uintptr_t>(start) % 4))},
        words{(bytes - head) / 4},
        loose{threadIdx.x < head ? threadIdx.x : threadIdx.x + 4 * words} {}

  unsigned head;
  unsigned words;
  unsigned loose;  ///< The byte outside the words that this thread takes, if the stretch has it.
};

__device__ __forceinline__ unsigned value_size_of(Scalar scalar) {
  return with_float(scalar, [](auto zero) { return unsigned{sizeof zero}; });
}

/// An exception's bits.
__device__ __forceinline__ std::uint64_t get_bits(const std::byte* from, unsigned size) {
  return size == 4   ? get<std::uint32_t>(from)
         : size == 2 ? get<std::uint16_t>(from)
                     : get<std::uint64_t>(from);
}

__device__ __forceinline__ void put_bits(std::uint64_t bits, std::byte* to, unsigned size) {
  if (size == 4) return put(static_cast<std::uint32_t>(bits), to);
  size == 2 ? put(static_cast<std::uint16_t>(bits), to) : put(bits, to);
}

}  // namespace allfold::cuda
