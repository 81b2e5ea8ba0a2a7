allfold_layer(compress SOURCES bound.cpp buffer_header.cpp checksum.cpp compress.cpp engine.cpp
                               fields.cpp
              USES core codec memory)

find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
target_include_directories(allfold_compress SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_sources(allfold_compress PRIVATE checksum_avx2.cpp)
  set_source_files_properties(checksum_avx2.cpp PROPERTIES COMPILE_OPTIONS -mavx2
                                                           SKIP_UNITY_BUILD_INCLUSION ON)
endif()
