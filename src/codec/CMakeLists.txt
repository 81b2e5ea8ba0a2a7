allfold_layer(codec SOURCES chunk_kernels.cpp chunk_loop.cpp codec.cpp coder.cpp grid.cpp range.cpp
                            simd_chunks.cpp
                    USES core kernels)
allfold_use_highway(allfold_codec simd_chunks.cpp)
