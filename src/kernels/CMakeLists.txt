# allfold_use_highway(TARGET SOURCE...) is for a layer with sources that Highway compiles once for
# each SIMD target.
function(allfold_use_highway target)
  find_package(hwy REQUIRED)
  target_link_libraries(${target} PRIVATE hwy::hwy)
  # Highway compiles its baseline and these four targets, and no others.
  target_compile_definitions(
    ${target}
    PRIVATE "HWY_DISABLED_TARGETS=~(HWY_AVX3|HWY_AVX2|HWY_SSE4|HWY_NEON|HWY_EMU128|HWY_SCALAR)")
  # Every 64-bit Arm has NEON. This stops Highway from switching it on by a pragma, which GCC does not
  # apply to the implicit constructor of a struct of vectors.
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
    target_compile_definitions(${target} PRIVATE TOOLCHAIN_MISS_SYS_AUXV_H)
    target_compile_options(${target} PRIVATE -Wno-psabi)
  endif()
  set_source_files_properties(${ARGN} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  # Unoptimised, each of Highway's many inlined temporaries gets checks of its own, which is slow to
  # compile. Accesses to the buffers are checked either way.
  if(ALLFOLD_SANITIZE)
    set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS
                                                   "-O1;-fno-sanitize-address-use-after-scope")
  endif()
endfunction()

allfold_layer(kernels SOURCES blocks.cpp combine.cpp exact_sum.cpp move.cpp pack.cpp reference.cpp
                              reference_sums.cpp simd_mpi_pairs.cpp simd_pairs.cpp simd_scalars.cpp
                              simd_sums.cpp target.cpp
                      USES core)
allfold_use_highway(allfold_kernels simd_mpi_pairs.cpp simd_pairs.cpp simd_scalars.cpp simd_sums.cpp)
# Only Highway's assertions need its library, so a release build does not load it.
target_link_options(allfold_kernels INTERFACE LINKER:--as-needed)

# The reference stays a plain loop, and the short ends of SIMD kernels stay short.
target_compile_options(allfold_kernels PRIVATE -fno-tree-vectorize)
