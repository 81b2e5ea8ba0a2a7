allfold_layer(codec SOURCES chunk_kernels.cpp chunk_loop.cpp codec.cpp coder.cpp grid.cpp range.cpp
                            simd_chunks.cpp
                    USES core kernels)

# Highway's targets and its sanitized build are as in the kernels layer.
find_package(hwy REQUIRED)
target_link_libraries(allfold_codec PRIVATE hwy::hwy)
target_compile_definitions(allfold_codec PRIVATE $<TARGET_PROPERTY:allfold_kernels,COMPILE_DEFINITIONS>)
set_source_files_properties(simd_chunks.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(ALLFOLD_SANITIZE)
  set_source_files_properties(simd_chunks.cpp PROPERTIES COMPILE_OPTIONS
                                                         "-O1;-fno-sanitize-address-use-after-scope")
endif()
