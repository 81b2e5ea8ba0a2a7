allfold_layer(codec SOURCES chunk_kernels.cpp chunk_loop.cpp codec.cpp coder.cpp extremes.cpp
                            grid.cpp simd_chunks.cpp simd_sieve.cpp
                    USES core kernels)
allfold_use_highway(allfold_codec simd_chunks.cpp simd_sieve.cpp)
