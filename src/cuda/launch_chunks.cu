// The kernels that take one chunk in each block of threads.
#include "cuda/chunk_reader.hpp"
#include "cuda/chunk_writer.hpp"
#include "cuda/launch.hpp"

namespace allfold::cuda {
namespace {

extern __shared__ Cells operand_cells[];

/// A chunk's operands, combined in the first cells.
struct Loaded {
  bool is_sound = true;
  bool has_masks = false;
  const std::byte* raw_values = nullptr;  ///< In their place, if a raw chunk is only to be decoded.
};

__device__ bool combine_cells(const CodecJob& job, unsigned count, bool has_masks) {
  const auto combined = [&]<class T, bool masked>(BuiltinOp op, unsigned step) {
    return codec::combine_codes(job.quantiser, op, operand_cells[0].code<T, masked>(step),
                                operand_cells[1].code<T, masked>(step));
  };
  if (has_masks) {
    return 0 != __syncthreads_or(with_float(job.scalar, [&]<class T>(T /*zero*/) {
             return operand_cells[0].set_codes<1>(count, [&](unsigned step) {
               return combined.template operator()<T, true>(job.op, step);
             });
           }));
  }
  const auto combine_integers = [&](BuiltinOp op) {
#pragma unroll
    for (unsigned step = 0; step < share; ++step)
      operand_cells[0].at_step(step) =
          combined.template operator()<double, false>(op, step).integer;
  };
  job.op == sum ? combine_integers(sum) : combine_integers(job.op);
  __syncthreads();
  return false;
}

__device__ Loaded load_operands(const CodecJob& job, std::uint64_t chunk, Directory& directory) {
  const unsigned count = job.length_of(chunk);
  const unsigned value_size = value_size_of(job.scalar);
  bool has_masks = false;
#pragma unroll 1
  for (unsigned number = 0; number < job.operand_count(); ++number) {
    const CodecJob::Operand& operand = job.operands[number];
    const std::byte* values = operand.data + chunk * codec::mask_length * value_size;
    if (operand.starts != nullptr) {
      const std::byte* start = operand.data + operand.starts[chunk];
      const codec::Header header = codec::header_in(get<std::uint32_t>(start));
      if (header.flags != codec::raw_flag) {
        const bool adds = number == 1 && job.op == sum && !has_masks && header.flags == 0;
        if (!ChunkReader{job, start, header, operand_cells[number], directory}.read(
                adds ? operand_cells : nullptr))
          return {false};
        if (adds) return {};
        has_masks |= header.flags != 0;
        continue;
      }
      if (header.size != codec::raw_chunk_size(count, value_size)) return {false};
      values = start + codec::header_size;
      if (job.op == no_op) return {.raw_values = values};
    }
    has_masks |= read_values(job, values, count, operand_cells[number]);
  }
  return {true, job.op == no_op ? has_masks : combine_cells(job, count, has_masks)};
}

__device__ bool is_refused(const CodecJob& job) {
  using enum memory::CodecReport::Refusal;
  return job.report->refusals[0] != none || job.report->refusals[1] != none;
}

__global__ void __launch_bounds__(team_size, 4)
    decode_chunks(const __grid_constant__ CodecJob job) {
  __shared__ Directory directory;
  if (is_refused(job)) return;
  const Loaded loaded = load_operands(job, blockIdx.x, directory);
  if (!loaded.is_sound) {
    job.report->has_a_bad_chunk = true;
    return;
  }
  const unsigned count = job.length_of(blockIdx.x);
  std::byte* out =
      job.out + std::uint64_t{blockIdx.x} * codec::mask_length * value_size_of(job.scalar);
  if (loaded.raw_values != nullptr)
    return copy_together(loaded.raw_values, out, count * value_size_of(job.scalar));
  with_float(job.scalar, [&]<class T>(T /*zero*/) {
    const codec::Quantiser quantiser = job.quantiser;
    std::byte* own = out + index_at(0) * sizeof(T);
    if (!loaded.has_masks && count == codec::mask_length && is_aligned<T>(out)) {
#pragma unroll
      for (unsigned step = 0; step < share; ++step)
        store(codec::decode_code(quantiser, operand_cells[0].code<T, false>(step)),
              own + step * warp_size * sizeof(T), true);
      return;
    }
#pragma unroll 2
    for (unsigned step = 0; step < share && index_at(step) < count; ++step)
      put(codec::decode_code(quantiser, operand_cells[0].code<T, true>(step)),
          own + step * warp_size * sizeof(T));
  });
}

/// Where a chunk goes, by a whole warp. Each chunk shows its size at once and its end once it knows
/// that, so a later one adds sizes back to the nearest end. Earlier chunks have all started.
__device__ std::uint64_t find_place(volatile std::uint64_t* ends, std::uint64_t chunk,
                                    unsigned size) {
  constexpr std::uint64_t is_end = std::uint64_t{1} << 63;
  if (this_lane() == 0) ends[chunk] = size;
  std::uint64_t place = 0;
  unsigned found = 0;
  for (std::uint64_t back = this_lane() + 1; found == 0; back += warp_size) {
    std::uint64_t shown = is_end;
    while (back <= chunk && (shown = ends[chunk - back]) == 0) {
    }
    found = __ballot_sync(all_lanes, shown >= is_end);
    place += (found & ((1U << this_lane()) - 1)) == 0 ? shown % is_end : 0;
  }
  place = sum_over_lanes(place);
  if (this_lane() == 0) ends[chunk] = is_end | (place + size);
  return place;
}

__global__ void __launch_bounds__(team_size, 3) write_chunks(const __grid_constant__ CodecJob job) {
  __shared__ Directory directory;
  __shared__ unsigned ticket;
  __shared__ std::uint64_t place;
  if (is_refused(job)) return;
  // CUDA does not promise to start blocks in order.
  if (threadIdx.x == 0) ticket = atomicAdd(&job.report->started_chunks, 1);
  __syncthreads();
  const std::uint64_t chunk = ticket;
  const Loaded loaded = load_operands(job, chunk, directory);
  if (!loaded.is_sound) {
    job.report->has_a_bad_chunk = true;
    if (threadIdx.x < warp_size) find_place(job.ends, chunk, codec::header_size);
    return;
  }
  const unsigned count = job.length_of(chunk);
  const unsigned value_size = value_size_of(job.scalar);
  const ChunkWriter writer{operand_cells[0], directory, count, value_size, loaded.has_masks};
  const auto raw_size = static_cast<unsigned>(codec::raw_chunk_size(count, value_size));
  const bool is_raw = job.op == no_op && writer.size() >= raw_size;
  const unsigned size = is_raw ? raw_size : writer.size();
  if (threadIdx.x < warp_size) {
    const std::uint64_t found = find_place(job.ends, chunk, size);
    if (threadIdx.x == 0) place = found;
    if (threadIdx.x == 0 && chunk + 1 == job.chunks()) job.report->size = found + size;
  }
  __syncthreads();
  if (place + size > job.room) {
    job.report->lacks_room = true;
    return;
  }
  std::byte* out = job.out + place;
  if (!is_raw) return writer.write(out);
  copy_together(job.operands[0].data + chunk * codec::mask_length * value_size,
                out + codec::header_size, count * value_size);
  if (threadIdx.x == 0)
    codec::finish_chunk(out, out + codec::header_size + count * value_size, count, codec::raw_flag);
}

}  // namespace

cudaError_t launch_chunks(const CodecJob& job, cudaStream_t stream) {
  const auto kernel = job.work == CodecJob::Work::write ? write_chunks : decode_chunks;
  const cudaError_t status =
      cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, 2 * sizeof(Cells));
  const cudaLaunchConfig_t shape{static_cast<unsigned>(job.chunks()), team_size,
                                 job.operand_count() * sizeof(Cells), stream};
  return status != cudaSuccess ? status : cudaLaunchKernelEx(&shape, kernel, job);
}

}  // namespace allfold::cuda
