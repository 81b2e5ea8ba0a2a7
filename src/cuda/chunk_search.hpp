#pragma once

#include "cuda/access.hpp"
#include "memory/device/codec_job.hpp"

/// Each chunk's header gives only the next chunk's start, and following them one by one would take
/// far longer than decoding. So each thread guesses where the first chunk of its stretch starts,
/// and follows on from there. The host accepts the guesses only if the runs join up.
namespace allfold::cuda {

/// Where the next chunk starts, or 0 if no sound header is at `start`. Only the last may be short.
ALLFOLD_ANYWHERE std::uint64_t chunk_after(const memory::CodecJob& job, std::uint64_t start) {
  const auto& stream = job.operands[0];
  if (stream.size - start < codec::header_size) return 0;
  const codec::Header header = codec::read_header(stream.data + start);
  const std::uint64_t end = start + header.size;
  const std::size_t length =
      end == stream.size ? job.length_of(job.chunks() - 1) : codec::mask_length;
  return header.count == length && header.size != 0 && header.size % 4 == 0 && end <= stream.size
             ? end
             : 0;
}

ALLFOLD_ANYWHERE bool looks_like_a_chunk(const memory::CodecJob& job, std::uint64_t start) {
  constexpr int headers_to_convince = 4;
  for (int header = 0; header < headers_to_convince && start != job.operands[0].size; ++header) {
    start = chunk_after(job, start);
    if (start == 0) return false;
  }
  return true;
}

ALLFOLD_ANYWHERE void search_stream(const memory::CodecJob& job, Thread thread) {
  const auto& stream = job.operands[0];
  for_each_place(1, job.run_count(), thread, [&](std::uint64_t /*block*/, std::uint64_t index) {
    const bool lists = job.work == memory::CodecJob::Work::list_chunks;
    const std::uint64_t limit =
        index + 1 == job.run_count() ? stream.size : (index + 1) * job.run_size;
    memory::ChunkRun run =
        lists ? job.runs[index] : memory::ChunkRun{index * job.run_size, 0, 0, 0};
    while (!lists && index != 0 && run.begin < limit && !looks_like_a_chunk(job, run.begin))
      run.begin += 4;
    run.end = run.begin;
    for (run.chunks = 0; run.end < limit; ++run.chunks) {
      const std::uint64_t next = chunk_after(job, run.end);
      if (next == 0) break;
      if (lists) stream.starts[run.chunks_before + run.chunks] = run.end;
      run.end = next;
    }
    if (!lists) job.runs[index] = run;
  });
}

}  // namespace allfold::cuda
