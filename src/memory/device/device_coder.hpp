#pragma once

#include "codec/codec.hpp"
#include "memory/device/codec_job.hpp"
#include "memory/device/lane.hpp"

namespace allfold::memory {

/// The codec on one GPU, with the bytes of codec.hpp. Every buffer is device or pinned memory, and
/// each call waits for its result.
class DeviceCoder {
 public:
  struct Operand {
    std::span<const std::byte> bytes;
    bool is_stream;  ///< Otherwise plain values, which gives the fused steps.
  };

  DeviceCoder(int ordinal, const codec::Grid& grid, Count values);

  Bytes encode(std::span<const std::byte> values, std::span<std::byte> out);
  void decode(std::span<const std::byte> stream, std::span<std::byte> values);
  Bytes combine(BuiltinOp op, Operand left, Operand right, std::span<std::byte> out);
  void decode_combined(BuiltinOp op, Operand left, Operand right, std::span<std::byte> values);
  codec::Extremes find_extremes(std::span<const std::byte> values);

 private:
  void prepare(BuiltinOp op, std::span<const Operand> operands);
  void list_chunks(const CodecJob::Operand& stream);
  bool runs_join_up(CodecJob& search);
  void run(CodecJob::Work work);
  Bytes write(std::span<std::byte> out, Bytes room_needed);
  void decode_into(std::span<std::byte> values);
  void require_values(std::size_t size) const;

  codec::Grid grid_;
  CodecJob job_;
  DeviceAllocation large_tables_;
  Lane::Lease lane_;
};

}  // namespace allfold::memory
