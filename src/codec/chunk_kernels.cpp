#include "codec/chunk_kernels.hpp"

namespace allfold::codec {

ChunkKernels chunk_kernels(Scalar scalar, std::string_view /*target*/) {
  return with_type(scalar, []<class T>(T) {
    return ChunkKernels{parse_chunk, encode_chunk<T>, decode_chunk<T>, combine_chunks<T>,
                        decode_combined_chunks<T>};
  });
}

}  // namespace allfold::codec
