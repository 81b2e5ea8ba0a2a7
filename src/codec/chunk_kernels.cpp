#include "codec/chunk_kernels.hpp"

namespace allfold::codec {

ChunkKernels reference_kernels(Scalar scalar) {
  return with_float(scalar, []<class T>(T) {
    return ChunkKernels{parse_chunk, encode_chunk<T>, decode_chunk<T>, combine_chunks<T>,
                        decode_combined_chunks<T>};
  });
}

ChunkKernels chunk_kernels(Scalar scalar, std::string_view target) {
  const auto simd = kernels::simd_target_named(target);
  return simd ? simd_kernels(scalar, *simd) : reference_kernels(scalar);
}

}  // namespace allfold::codec
