#include "codec/coder.hpp"

#include "codec/chunk_loop.hpp"
#include "codec/grid.hpp"
#include "core/scalar_table.hpp"

namespace allfold::codec {

void require_room(std::span<std::byte> out, Bytes needed, Count values) {
  if (out.size() < needed.value()) {
    fail(ErrorCode::invalid_buffer, "the output has {} bytes, but {} values may compress to {}",
         out.size(), values.value(), needed.value());
  }
}

void require_op(BuiltinOp op) {
  if (op != sum && op != min && op != max) {
    fail(ErrorCode::invalid_op, "compressed streams combine only by sum, min or max");
  }
}

Coder::Coder(const Grid& grid, int threads, std::string_view target)
    : grid_{grid},
      threads_{threads},
      quantiser_{quantiser_of(grid)},
      value_size_{traits_of(grid.scalar).size},
      kernels_{chunk_kernels(grid.scalar, target)} {}

Status Coder::parse(const std::byte* chunk, ChunkLayout& layout) const {
  return kernels_.parse(chunk, value_size_, quantiser_.has_fill, layout);
}

Status Coder::parse(std::array<const std::byte*, 2> chunks, ChunkLayout& left,
                    ChunkLayout& right) const {
  const Status status = parse(chunks[0], left);
  return status == Status::ok ? parse(chunks[1], right) : status;
}

Bytes Coder::encode(Input values, Output out) const {
  const Count count = count_values(grid_.scalar, values);
  require_room(out, max_stream_size(grid_, count), count);
  return run_chunks({count, {}, out, threads_}, [&](const ChunkTask& task) {
    const std::byte* from = values.data() + task.start * value_size_;
    return ChunkResult{.size = kernels_.encode(quantiser_, from, task.count, task.out)};
  });
}

void Coder::decode(Input stream, Output values) const {
  const Count count = count_values(grid_.scalar, values);
  run_chunks({count, {&stream, 1}, {}, threads_}, [&](const ChunkTask& task) {
    ChunkLayout layout;
    const Status status = parse(task.inputs[0], layout);
    std::byte* to = values.data() + task.start * value_size_;
    if (status == Status::ok) kernels_.decode(quantiser_, layout, task.count, to);
    return ChunkResult{status};
  });
}

Bytes Coder::combine(BuiltinOp op, Count values, Input left, Input right, Output out) const {
  require_op(op);
  require_room(out, max_sum_size(grid_, values), values);
  return run_chunks({values, std::array{left, right}, out, threads_}, [&](const ChunkTask& task) {
    ChunkLayout a;
    ChunkLayout b;
    const Status status = parse(task.inputs, a, b);
    if (status != Status::ok) return ChunkResult{status};
    return ChunkResult{.size = kernels_.combine(quantiser_, op, a, b, task.count, task.out)};
  });
}

Bytes Coder::combine_with_values(BuiltinOp op, Input stream, Input values, Output out) const {
  require_op(op);
  const Count count = count_values(grid_.scalar, values);
  require_room(out, max_sum_size(grid_, count), count);
  return run_chunks({count, {&stream, 1}, out, threads_}, [&](const ChunkTask& task) {
    ChunkLayout a;
    ChunkLayout b;
    const Status status = parse(task.inputs[0], a);
    if (status != Status::ok) return ChunkResult{status};
    view_as_raw(values.data() + task.start * value_size_, b);
    return ChunkResult{.size = kernels_.combine(quantiser_, op, a, b, task.count, task.out)};
  });
}

void Coder::decode_combined(BuiltinOp op, Input left, Input right, Output values) const {
  require_op(op);
  const Count count = count_values(grid_.scalar, values);
  run_chunks({count, std::array{left, right}, {}, threads_}, [&](const ChunkTask& task) {
    ChunkLayout a;
    ChunkLayout b;
    const Status status = parse(task.inputs, a, b);
    std::byte* to = values.data() + task.start * value_size_;
    if (status == Status::ok) kernels_.decode_combined(quantiser_, op, a, b, task.count, to);
    return ChunkResult{status};
  });
}

}  // namespace allfold::codec
