#include "memory/device/device_coder.hpp"

#include "codec/coder.hpp"
#include "codec/grid.hpp"

namespace allfold::memory {
namespace {

using CodecWork = CodecJob::Work;

/// Longer than any chunk, so that one starts in every stretch but the last.
constexpr std::size_t searched_stretch = 64 << 10;

[[noreturn]] void refuse_stream(std::string_view where) {
  fail(ErrorCode::io, "the compressed stream is damaged: {}", where);
}

}  // namespace

DeviceCoder::DeviceCoder(int ordinal, const codec::Grid& grid, Count values)
    : grid_{grid},
      job_{.scalar = grid.scalar, .quantiser = codec::quantiser_of(grid), .count = values.value()},
      lane_{Lane::lease(ordinal)} {}

void DeviceCoder::require_values(std::size_t size) const {
  if (Bytes{size} != Count{job_.count} * size_of({job_.scalar})) {
    fail(ErrorCode::invalid_count, "{} bytes are not {} values", size, job_.count);
  }
}

void DeviceCoder::prepare(BuiltinOp op, std::span<const Operand> operands) {
  if (operands.size() == 2) codec::require_op(op);
  const std::size_t chunks = job_.chunks();
  for (const Operand& operand : operands) {
    if (!operand.is_stream) {
      require_values(operand.bytes.size());
    } else if (operand.bytes.size() / codec::header_size < chunks ||
               divide_up(operand.bytes.size(), searched_stretch) > chunks) {
      refuse_stream(
          fmt::format("{} bytes cannot hold {} values", operand.bytes.size(), job_.count));
    }
  }
  constexpr std::size_t shared_size =
      std::max(sizeof(codec::Extremes), sizeof(ChunkRun) + 2 * sizeof(std::uint64_t));
  const Bytes size = Bytes{sizeof(ChunkOutcome) + shared_size}.times(chunks);
  if (size > Lane::pinned_size)
    large_tables_ = allocate_with_device({MemoryKind::pinned, lane_->queue().ordinal()}, size);
  job_.op = op;
  job_.outcomes =
      reinterpret_cast<ChunkOutcome*>(large_tables_ ? large_tables_.get() : lane_->pinned());
  job_.extremes = reinterpret_cast<codec::Extremes*>(job_.outcomes + chunks);
  job_.runs = reinterpret_cast<ChunkRun*>(job_.outcomes + chunks);
  std::fill_n(job_.outcomes, chunks, ChunkOutcome{});
  for (std::size_t index = 0; index < operands.size(); ++index) {
    const auto& [bytes, is_stream] = operands[index];
    auto* starts = reinterpret_cast<std::uint64_t*>(job_.runs + chunks) + index * chunks;
    job_.operands[index] = {bytes.data(), bytes.size(), is_stream ? starts : nullptr};
    if (is_stream && chunks != 0) list_chunks(job_.operands[index]);
  }
}

void DeviceCoder::list_chunks(const CodecJob::Operand& stream) {
  CodecJob search = job_;
  search.operands[0] = stream;
  search.run_size = searched_stretch;
  if (!runs_join_up(search)) {
    search.run_size = stream.size;  // One run from the start needs no guess.
    if (!runs_join_up(search)) refuse_stream("its chunks do not add up to its values and its size");
  }
  search.work = CodecWork::list_chunks;
  lane_->queue().launch(search);
  lane_->queue().synchronize();
}

bool DeviceCoder::runs_join_up(CodecJob& search) {
  search.work = CodecWork::find_chunks;
  lane_->queue().launch(search);
  lane_->queue().synchronize();
  ChunkRun whole{};
  for (ChunkRun& run : std::span{search.runs, search.run_count()}) {
    if (run.begin != whole.end) return false;
    run.chunks_before = whole.chunks;
    whole.chunks += run.chunks;
    whole.end = run.end;
  }
  return whole.end == search.operands[0].size && whole.chunks == search.chunks();
}

void DeviceCoder::run(CodecWork work) {
  if (job_.count == 0) return;
  const ProfiledRange range{"allfold codec"};
  job_.work = work;
  lane_->queue().launch(job_);
  lane_->queue().synchronize();
  for (std::size_t chunk = 0; chunk < job_.chunks(); ++chunk) {
    if (job_.outcomes[chunk].status != codec::Status::ok)
      refuse_stream(fmt::format("chunk {} is malformed", chunk));
  }
}

// Each chunk is worked out twice, first for its size alone, so that none has to be moved
// afterwards.
Bytes DeviceCoder::write(std::span<std::byte> out, Bytes room_needed) {
  codec::require_room(out, room_needed, Count{job_.count});
  run(CodecWork::measure);
  std::uint64_t end = 0;
  for (ChunkOutcome& outcome : std::span{job_.outcomes, job_.chunks()})
    end += std::exchange(outcome.place, end);
  if (end > out.size()) refuse_stream("its integers exceed the limits of its grid");
  job_.out = out.data();
  run(CodecWork::write);
  return Bytes{end};
}

void DeviceCoder::decode_into(std::span<std::byte> values) {
  require_values(values.size());
  job_.out = values.data();
  run(CodecWork::decode);
}

Bytes DeviceCoder::encode(std::span<const std::byte> values, std::span<std::byte> out) {
  prepare(no_op, std::array{Operand{values, false}});
  return write(out, codec::max_stream_size(grid_, Count{job_.count}));
}

void DeviceCoder::decode(std::span<const std::byte> stream, std::span<std::byte> values) {
  prepare(no_op, std::array{Operand{stream, true}});
  decode_into(values);
}

Bytes DeviceCoder::combine(BuiltinOp op, Operand left, Operand right, std::span<std::byte> out) {
  prepare(op, std::array{left, right});
  return write(out, codec::max_sum_size(grid_, Count{job_.count}));
}

void DeviceCoder::decode_combined(BuiltinOp op, Operand left, Operand right,
                                  std::span<std::byte> values) {
  prepare(op, std::array{left, right});
  decode_into(values);
}

codec::Extremes DeviceCoder::find_extremes(std::span<const std::byte> values) {
  prepare(no_op, std::array{Operand{values, false}});
  run(CodecWork::find_extremes);
  codec::Extremes whole;
  for (const codec::Extremes& part : std::span{job_.extremes, job_.chunks()}) whole.add(part);
  return whole;
}

}  // namespace allfold::memory
