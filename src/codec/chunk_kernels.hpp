#pragma once

#include <string_view>

#include "codec/codec.hpp"
#include "codec/reference_chunks.hpp"
#include "core/floats.hpp"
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

ChunkKernels reference_kernels(Scalar scalar);
/// For a target that this CPU has.
ChunkKernels simd_kernels(Scalar scalar, kernels::SimdTarget target);

/// For a target in `kernels::available_targets`.
ChunkKernels chunk_kernels(Scalar scalar, std::string_view target);

}  // namespace allfold::codec
