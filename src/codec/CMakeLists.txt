allfold_layer(codec SOURCES chunk_kernels.cpp chunk_loop.cpp codec.cpp coder.cpp extremes.cpp
                            grid.cpp simd_chunks.cpp simd_sieve.cpp compact/compact.cpp compact/kernels.cpp
                            compact/predictor.cpp compact/residuals.cpp compact/sections.cpp compact/slab.cpp
                    USES core kernels)
allfold_use_highway(allfold_codec simd_chunks.cpp simd_sieve.cpp compact/kernels.cpp)
# Without this, the compiler vectorises no loop that chooses between floats.
set_property(SOURCE compact/kernels.cpp APPEND PROPERTY COMPILE_OPTIONS -fno-trapping-math)
target_link_libraries(allfold_codec PRIVATE zstd::libzstd_shared)
