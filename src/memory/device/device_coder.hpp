#pragma once

#include "codec/codec.hpp"
#include "memory/device/codec_job.hpp"
#include "memory/device/reach.hpp"

namespace allfold::memory {

/// One call of the codec on a GPU, with the bytes of codec.hpp. Buffers may lie in any memory. If
/// all are on that GPU, or short, the host waits once.
class DeviceCoder {
 public:
  struct Operand {
    std::span<const std::byte> bytes;
    bool is_stream;  ///< Otherwise plain values, which gives the fused steps.
    std::optional<std::uint32_t> checksum;
  };

  /// Checksums and seals need XXH3's `secret`.
  DeviceCoder(int ordinal, Reach::Order order, const codec::Grid& grid, Count values,
              const HashSecret& secret = {});

  /// With a seal, `out` starts with room for it. These give the size of the stream alone.
  Bytes encode(std::span<const std::byte> values, std::span<std::byte> out,
               const std::optional<Seal>& seal = {}) &&;
  Bytes combine(BuiltinOp op, const Operand& left, const Operand& right, std::span<std::byte> out,
                const std::optional<Seal>& seal = {}) &&;

  void decode(const Operand& stream, std::span<std::byte> values) &&;
  void decode_combined(BuiltinOp op, const Operand& left, const Operand& right,
                       std::span<std::byte> values) &&;
  codec::Extremes find_extremes(std::span<const std::byte> values) &&;

 private:
  void take(BuiltinOp op, std::initializer_list<Operand> operands);
  CodecReport run(CodecJob::Work work);
  Bytes write(std::span<std::byte> out, Bytes room_needed, const std::optional<Seal>& seal);
  void decode_into(std::span<std::byte> values);
  void require_values(std::size_t size) const;

  codec::Grid grid_;
  CodecJob job_;
  Reach reach_;
};

}  // namespace allfold::memory
