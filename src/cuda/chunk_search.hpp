#pragma once

#include "cuda/chunk_cells.hpp"

/// Each chunk's header gives only the next chunk's start, and following them one by one would take
/// far longer than decoding. So each warp guesses where the first chunk from its stretch on starts,
/// and follows on from there. The guesses count only if these runs join up.
namespace allfold::cuda {

/// Where the next chunk starts, or 0 if no sound header is at `start`. Only the last may be short.
__device__ __forceinline__ std::uint64_t chunk_after(const CodecJob& job,
                                                     const CodecJob::Operand& stream,
                                                     std::uint64_t start) {
  if (start + codec::header_size > stream.size) return 0;
  const codec::Header header = codec::header_in(get<std::uint32_t>(stream.data + start));
  const std::uint64_t end = start + header.size;
  const std::size_t length =
      end == stream.size ? job.length_of(job.chunks() - 1) : codec::mask_length;
  return header.count == length && header.size != 0 && header.size % 4 == 0 && end <= stream.size
             ? end
             : 0;
}

/// Calls `visit(number, start)` for the chunks that start before `limit`, until one is not sound.
template <class Visit>
__device__ memory::ChunkRun follow_chunks(const CodecJob& job, const CodecJob::Operand& stream,
                                          std::uint64_t begin, std::uint64_t limit, Visit visit) {
  memory::ChunkRun run{begin, begin, 0};
  for (std::uint64_t next = 0; run.end < limit && (next = chunk_after(job, stream, run.end)) != 0;
       run.end = next)
    visit(run.chunks++, run.end);
  return run;
}

static __global__ void guess_runs(const __grid_constant__ CodecJob job) {
  constexpr int headers_to_convince = 4;
  const CodecJob::Operand& stream = job.operands[blockIdx.y];
  if (this_warp() >= stream.run_count()) return;
  const std::uint64_t limit = std::min(stream.size, (this_warp() + 1) * stream.run_size);
  std::uint64_t begin = this_warp() * stream.run_size;
  // No chunk is longer than its header can say.
  for (unsigned words = 0; begin != 0 && words < 0x10000 / 4;
       words += warp_size, begin += 4 * warp_size) {
    std::uint64_t end = begin + 4 * this_lane();
    for (int header = 0; header < headers_to_convince && end != 0 && end != stream.size; ++header)
      end = chunk_after(job, stream, end);
    if (const unsigned convinced = __ballot_sync(all_lanes, end != 0); convinced != 0) {
      begin += 4 * (__ffs(static_cast<int>(convinced)) - 1);
      break;
    }
  }
  if (this_lane() == 0)
    stream.runs[this_warp()] =
        follow_chunks(job, stream, begin, limit, [](std::uint64_t, std::uint64_t) {});
}

inline constexpr unsigned listing_threads = 256;

/// One block takes each operand. It fills the starts, or refuses the stream.
static __global__ void __launch_bounds__(listing_threads)
    list_chunks(const __grid_constant__ CodecJob job) {
  using Scan = cub::BlockScan<std::uint64_t, listing_threads, cub::BLOCK_SCAN_WARP_SCANS>;
  using Refusal = memory::CodecReport::Refusal;
  __shared__ Scan::TempStorage storage;
  const CodecJob::Operand& stream = job.operands[blockIdx.x];
  const auto list = [&](std::uint64_t begin, std::uint64_t end, std::uint64_t chunks_before) {
    return follow_chunks(job, stream, begin, end, [&](std::uint64_t number, std::uint64_t start) {
      if (chunks_before + number < job.chunks()) stream.starts[chunks_before + number] = start;
    });
  };
  if (stream.starts == nullptr) return;
  const std::uint64_t runs = stream.run_count();
  std::uint64_t listed = 0;
  bool has_gaps = false;
  for (std::uint64_t first = 0; first < runs; first += listing_threads) {
    const std::uint64_t own = first + threadIdx.x;
    const memory::ChunkRun run = own < runs ? stream.runs[own] : memory::ChunkRun{};
    has_gaps |=
        own < runs && run.end != (own + 1 < runs ? stream.runs[own + 1].begin : stream.size);
    std::uint64_t before = 0;
    std::uint64_t total = 0;
    Scan{storage}.ExclusiveSum(run.chunks, before, total);
    list(run.begin, run.end, listed + before);
    listed += total;
    __syncthreads();
  }
  const bool has_guessed_wrong = __syncthreads_or(has_gaps) != 0;
  if (threadIdx.x != 0) return;
  const memory::ChunkRun whole =
      has_guessed_wrong ? list(0, stream.size, 0) : memory::ChunkRun{0, stream.size, listed};
  if (stream.has_checksum &&
      static_cast<std::uint32_t>(job.report->checksums[blockIdx.x]) != stream.checksum) {
    job.report->refusals[blockIdx.x] = Refusal::checksum;
  } else if (whole.end != stream.size || whole.chunks != job.chunks()) {
    job.report->refusals[blockIdx.x] = Refusal::chunks;
  }
}

}  // namespace allfold::cuda
