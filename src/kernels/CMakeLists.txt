find_package(hwy REQUIRED)

allfold_layer(kernels SOURCES blocks.cpp combine.cpp exact_sum.cpp move.cpp pack.cpp reference.cpp
                              reference_sums.cpp simd_mpi_pairs.cpp simd_pairs.cpp simd_scalars.cpp
                              simd_sums.cpp target.cpp
                      USES core)
target_link_libraries(allfold_kernels PRIVATE hwy::hwy)
# Only Highway's assertions need its library, so a release build does not load it.
target_link_options(allfold_kernels INTERFACE LINKER:--as-needed)

# Highway compiles its baseline and these four targets, and no others.
target_compile_definitions(
  allfold_kernels
  PRIVATE "HWY_DISABLED_TARGETS=~(HWY_AVX3|HWY_AVX2|HWY_SSE4|HWY_NEON|HWY_EMU128|HWY_SCALAR)")

# The reference stays a plain loop, and the short ends of SIMD kernels stay short.
target_compile_options(allfold_kernels PRIVATE -fno-tree-vectorize)

# Highway includes each of these files again for every target, so none can share a compilation.
file(GLOB per_target_sources simd_*.cpp)
set_source_files_properties(${per_target_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# Unoptimised, each of Highway's many inlined temporaries gets checks of its own, which is slow to
# compile. Accesses to the buffers are checked either way.
if(ALLFOLD_SANITIZE)
  set_source_files_properties(
    simd_mpi_pairs.cpp simd_pairs.cpp simd_scalars.cpp simd_sums.cpp
    PROPERTIES COMPILE_OPTIONS "-O1;-fno-sanitize-address-use-after-scope")
endif()
