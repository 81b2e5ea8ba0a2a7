allfold_layer(codec SOURCES chunk_kernels.cpp chunk_loop.cpp codec.cpp coder.cpp grid.cpp range.cpp
                    USES core kernels)

option(ALLFOLD_OPENMP "Compress on several threads, if the compiler has OpenMP" ON)
if(ALLFOLD_OPENMP)
  find_package(OpenMP COMPONENTS CXX)
endif()
if(ALLFOLD_OPENMP AND OpenMP_CXX_FOUND)
  target_link_libraries(allfold_codec PRIVATE OpenMP::OpenMP_CXX)
endif()
