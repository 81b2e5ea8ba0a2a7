// The launches of a codec's job, and the kernels around those for its chunks.
#include <cub/block/block_reduce.cuh>

#include "cuda/chunk_search.hpp"
#include "cuda/launch.hpp"
#include "cuda/warp_hash.hpp"

namespace allfold::cuda {
namespace {

using memory::hashed_block_size;
using memory::Seal;

constexpr unsigned warps_per_block = 4;
constexpr unsigned result = 2;  // Its number among the checksums.

/// A warp takes each block of an operand, or of the result.
__global__ void add_checksums(const __grid_constant__ CodecJob job, unsigned which) {
  const std::byte* data = which == result ? job.out : job.operands[which].data;
  const std::uint64_t size =
      which == result ? std::min(job.report->size, job.room) : job.operands[which].size;
  const std::uint64_t start = this_warp() * hashed_block_size;
  if (start >= size) return;
  const auto length =
      static_cast<unsigned>(std::min(size - start, std::uint64_t{hashed_block_size}));
  const unsigned long long hash = WarpHash{job.secret, data + start, length, this_warp()}.value();
  if (this_lane() == 0)
    atomicAdd(reinterpret_cast<unsigned long long*>(&job.report->checksums[which]), hash);
}

__global__ void write_seal(const __grid_constant__ CodecJob job) {
  __shared__ std::byte header[Seal::size];
  const memory::CodecReport report = *job.report;
  if (report.size == 0 && job.count != 0) return;  // An operand was refused.
  constexpr unsigned hashed = Seal::checksums_at + 4;
  if (this_lane() == 0) {
    for (unsigned at = 0; at < Seal::size; ++at) header[at] = job.seal.header[at];
    for (unsigned at = 0; at < Seal::size_bytes; ++at)
      header[job.seal.size_at + at] = static_cast<std::byte>((Seal::size + report.size) >> 8 * at);
    put(static_cast<std::uint32_t>(report.checksums[result]), header + Seal::checksums_at);
  }
  __syncwarp();
  const std::uint64_t hash = WarpHash{job.secret, header, hashed, 0}.value();
  std::byte* to = job.out - Seal::size;
  for (unsigned at = this_lane(); at < Seal::size; at += warp_size)
    to[at] = at < hashed ? header[at] : static_cast<std::byte>(hash >> 8 * (at - hashed));
}

__global__ void __launch_bounds__(team_size) find_extremes(const __grid_constant__ CodecJob job) {
  using Reduce = cub::BlockReduce<codec::Extremes, team_size>;
  __shared__ Reduce::TempStorage storage;
  codec::Extremes own;
  with_float(job.scalar, [&]<class T>(T /*zero*/) {
    for (std::uint64_t index = blockIdx.x * team_size + threadIdx.x; index < job.count;
         index += gridDim.x * team_size) {
      const T value = get<T>(job.operands[0].data + index * sizeof(T));
      if (!job.quantiser.has_fill || kernels::bits_of(value) != job.quantiser.fill_bits)
        own.add(codec::to_real(value));
    }
  });
  own = Reduce{storage}.Reduce(own, [](codec::Extremes left, const codec::Extremes& right) {
    return left.add(right), left;
  });
  if (threadIdx.x == 0) reinterpret_cast<codec::Extremes*>(job.out)[blockIdx.x] = own;
}

}  // namespace

cudaError_t launch(const CodecJob& job, cudaStream_t stream) {
  cudaError_t status = cudaSuccess;
  const auto run = [&](auto kernel, dim3 grid, unsigned threads, auto... more) {
    const cudaLaunchConfig_t shape{grid, threads, 0, stream};
    if (status == cudaSuccess && grid.x != 0)
      status = cudaLaunchKernelEx(&shape, kernel, job, more...);
  };
  const auto blocks_for = [](std::uint64_t warps) {
    return static_cast<unsigned>(divide_up(warps, warps_per_block));
  };
  const auto add_checksum = [&](unsigned which, std::uint64_t most_bytes) {
    run(add_checksums, blocks_for(divide_up(most_bytes, hashed_block_size)),
        warps_per_block * warp_size, which);
  };
  if (job.work == CodecJob::Work::find_extremes) {
    run(find_extremes, static_cast<unsigned>(job.room / sizeof(codec::Extremes)), team_size);
    return status;
  }
  const auto& [left, right] = job.operands;
  if (left.has_checksum) add_checksum(0, left.size);
  if (right.has_checksum) add_checksum(1, right.size);
  if (left.starts != nullptr || right.starts != nullptr) {
    run(guess_runs,
        {blocks_for(std::max(left.run_count(), right.run_count())), job.operand_count()},
        warps_per_block * warp_size);
    run(list_chunks, job.operand_count(), listing_threads);
  }
  if (status == cudaSuccess && job.count != 0) status = launch_chunks(job, stream);
  if (job.is_sealed && job.seal.has_checksum) add_checksum(result, job.room);
  if (job.is_sealed) run(write_seal, 1, warp_size);
  return status;
}

}  // namespace allfold::cuda
