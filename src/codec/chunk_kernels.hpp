#pragma once

#include <string_view>

#include "codec/codec.hpp"
#include "codec/reference_chunks.hpp"
#include "kernels/simd.hpp"

namespace allfold::codec {

static_assert(chunk_length == mask_length);

/// The functions of reference_chunks.hpp for one scalar, or faster ones that give the same bytes.
struct ChunkKernels {
  Status (*parse)(const std::byte*, std::size_t, bool, ChunkLayout&);
  decltype(&encode_chunk<float>) encode;
  decltype(&decode_chunk<float>) decode;
  decltype(&combine_chunks<float>) combine;
  decltype(&decode_combined_chunks<float>) decode_combined;
};

/// Calls `visit` with a value of the type that a validated `scalar` names.
template <class Visit>
auto with_type(Scalar scalar, const Visit& visit) {
  if (scalar == Scalar::float16) return visit(Float16{});
  if (scalar == Scalar::bfloat16) return visit(BFloat16{});
  if (scalar == Scalar::float32) return visit(float{});
  return visit(double{});
}

ChunkKernels reference_kernels(Scalar scalar);
/// For a target that this CPU has.
ChunkKernels simd_kernels(Scalar scalar, kernels::SimdTarget target);

/// For a target in `kernels::available_targets`.
ChunkKernels chunk_kernels(Scalar scalar, std::string_view target);

}  // namespace allfold::codec
