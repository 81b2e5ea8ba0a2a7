#pragma once

#include "codec/chunk_kernels.hpp"

namespace allfold::codec {

/// Throws `invalid_buffer` unless `out` has the `needed` bytes that `values` may compress to.
void require_room(std::span<std::byte> out, Bytes needed, Count values);
/// Throws `invalid_op` unless streams can be combined by `op`.
void require_op(BuiltinOp op);

/// The calls of codec.hpp, on a SIMD target of the caller's choice.
class Coder {
 public:
  using Input = std::span<const std::byte>;
  using Output = std::span<std::byte>;

  Coder(const Grid& grid, int threads, std::string_view target);

  [[nodiscard]] Bytes encode(Input values, Output out) const;
  void decode(Input stream, Output values) const;
  [[nodiscard]] Bytes combine(BuiltinOp op, Count values, Input left, Input right,
                              Output out) const;
  [[nodiscard]] Bytes combine_with_values(BuiltinOp op, Input stream, Input values,
                                          Output out) const;
  void decode_combined(BuiltinOp op, Input left, Input right, Output values) const;

 private:
  Status parse(const std::byte* chunk, ChunkLayout& layout) const;
  Status parse(std::array<const std::byte*, 2> chunks, ChunkLayout& left, ChunkLayout& right) const;

  Grid grid_;
  int threads_;
  Quantiser quantiser_;
  std::size_t value_size_;
  ChunkKernels kernels_;
};

}  // namespace allfold::codec
