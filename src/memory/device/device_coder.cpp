#include "memory/device/device_coder.hpp"

#include "codec/coder.hpp"
#include "codec/grid.hpp"

namespace allfold::memory {
namespace {

/// A longer run takes longer to follow, and a shorter one spends more of its time in guessing.
constexpr std::size_t chunks_in_a_run = 16;

[[noreturn]] void refuse_stream(std::string_view where) {
  fail(ErrorCode::io, "the compressed stream is damaged: {}", where);
}

}  // namespace

DeviceCoder::DeviceCoder(int ordinal, Reach::Order order, const codec::Grid& grid, Count values,
                         const HashSecret& secret)
    : grid_{grid},
      job_{.scalar = grid.scalar,
           .quantiser = codec::quantiser_of(grid),
           .count = values.value(),
           .secret = secret},
      reach_{ordinal, order} {
  narrow<int>(job_.chunks(), "the number of chunks on a GPU");
}

void DeviceCoder::require_values(std::size_t size) const {
  if (Bytes{size} != Count{job_.count} * size_of({job_.scalar}))
    fail(ErrorCode::invalid_count, "{} bytes are not {} values", size, job_.count);
}

void DeviceCoder::take(BuiltinOp op, std::initializer_list<Operand> operands) {
  if (operands.size() == 2) codec::require_op(op);
  job_.op = op;
  const std::size_t chunks = job_.chunks();
  CodecJob::Operand* taken = job_.operands.data();
  for (const auto& [bytes, is_stream, checksum] : operands) {
    if (!is_stream) {
      require_values(bytes.size());
    } else if (bytes.size() / codec::header_size < chunks ||
               divide_up(bytes.size(), UINT16_MAX) > chunks) {
      refuse_stream(fmt::format("{} bytes cannot hold {} values", bytes.size(), job_.count));
    }
    *taken = {.data = reach_.input(bytes),
              .size = bytes.size(),
              .has_checksum = checksum.has_value(),
              .checksum = checksum.value_or(0)};
    if (is_stream) {
      taken->run_size =
          codec::padded(bytes.size() / std::max<std::size_t>(chunks / chunks_in_a_run, 1) + 1);
      const std::size_t runs = divide_up(bytes.size(), taken->run_size);
      taken->starts = reinterpret_cast<std::uint64_t*>(reach_.scratch(
          Bytes{sizeof(std::uint64_t)}.times(chunks + 1) + Bytes{sizeof(ChunkRun)}.times(runs)));
      taken->runs = reinterpret_cast<ChunkRun*>(taken->starts + chunks);
    }
    ++taken;
  }
}

CodecReport DeviceCoder::run(CodecJob::Work work) {
  const ProfiledRange range{"allfold codec"};
  job_.work = work;
  const Bytes zeroed =
      Bytes{sizeof(CodecReport)} +
      Bytes{sizeof(std::uint64_t)}.times(work == CodecJob::Work::write ? job_.chunks() : 0);
  std::byte* zeros = reach_.scratch(zeroed);
  job_.report = reinterpret_cast<CodecReport*>(zeros);
  job_.ends = reinterpret_cast<std::uint64_t*>(job_.report + 1);
  DeviceQueue& queue = reach_.queue();
  device()->fill(queue.stream(), {zeros, zeroed.value()}, std::byte{0});
  queue.launch(job_);
  queue.copy(zeros, reach_.notes(), sizeof(CodecReport));
  queue.synchronize();

  const auto report = codec::read_at<CodecReport>(reach_.notes());
  for (const int operand : {0, 1}) {
    const char* name = job_.op == no_op ? "" : operand == 0 ? "left: " : "right: ";
    if (report.refusals.at(operand) == CodecReport::Refusal::checksum)
      fail(ErrorCode::io, "{}the buffer is damaged: its checksum does not match", name);
    if (report.refusals.at(operand) == CodecReport::Refusal::chunks)
      refuse_stream("its chunks do not add up to its values and its size");
  }
  if (report.has_a_bad_chunk) refuse_stream("a chunk is malformed");
  if (report.lacks_room) refuse_stream("its integers exceed the limits of its grid");
  return report;
}

Bytes DeviceCoder::write(std::span<std::byte> out, Bytes room_needed,
                         const std::optional<Seal>& seal) {
  const std::size_t lead = seal ? Seal::size : 0;
  codec::require_room(out, Bytes{lead} + room_needed, Count{job_.count});
  job_.out = reach_.output(out.first(lead + room_needed.value())) + lead;
  job_.room = room_needed.value();
  job_.is_sealed = seal.has_value();
  job_.seal = seal.value_or(Seal{});
  const Bytes size{run(CodecJob::Work::write).size};
  reach_.hand_back(Bytes{lead} + size);
  return size;
}

void DeviceCoder::decode_into(std::span<std::byte> values) {
  require_values(values.size());
  job_.out = reach_.output(values);
  run(CodecJob::Work::decode);
  reach_.hand_back(Bytes{values.size()});
}

Bytes DeviceCoder::encode(std::span<const std::byte> values, std::span<std::byte> out,
                          const std::optional<Seal>& seal) && {
  take(no_op, {{values, false}});
  return write(out, codec::max_stream_size(grid_, Count{job_.count}), seal);
}

Bytes DeviceCoder::combine(BuiltinOp op, const Operand& left, const Operand& right,
                           std::span<std::byte> out, const std::optional<Seal>& seal) && {
  take(op, {left, right});
  return write(out, codec::max_sum_size(grid_, Count{job_.count}), seal);
}

void DeviceCoder::decode(const Operand& stream, std::span<std::byte> values) && {
  take(no_op, {stream});
  decode_into(values);
}

void DeviceCoder::decode_combined(BuiltinOp op, const Operand& left, const Operand& right,
                                  std::span<std::byte> values) && {
  take(op, {left, right});
  decode_into(values);
}

codec::Extremes DeviceCoder::find_extremes(std::span<const std::byte> values) && {
  static_assert(CodecJob::extremes_parts * sizeof(codec::Extremes) <= Reach::notes_size);
  take(no_op, {{values, false}});
  const std::span parts{reinterpret_cast<codec::Extremes*>(reach_.notes()),
                        std::min<std::size_t>(job_.chunks(), CodecJob::extremes_parts)};
  job_.work = CodecJob::Work::find_extremes;
  job_.out = reach_.notes();
  job_.room = parts.size_bytes();
  reach_.queue().launch(job_);
  reach_.queue().synchronize();
  codec::Extremes whole;
  for (const codec::Extremes& part : parts) whole.add(part);
  return whole;
}

}  // namespace allfold::memory
