# The kernel bodies are headers, which need no CUDA.
allfold_view(cuda view)
add_library(allfold_cuda_bodies INTERFACE)
target_include_directories(allfold_cuda_bodies INTERFACE ${view} ${PROJECT_SOURCE_DIR}/include)
foreach(layer core kernels codec memory graph)
  target_include_directories(allfold_cuda_bodies INTERFACE ${PROJECT_BINARY_DIR}/layers/${layer})
endforeach()

if(NOT ALLFOLD_CUDA)
  return()
endif()

add_library(allfold_cuda MODULE cuda_device.cpp launch.cu launch_codec.cu launch_graph.cu sort.cu)
target_link_libraries(allfold_cuda PRIVATE allfold_cuda_bodies CUDA::cudart_static ${CMAKE_DL_LIBS})
# A fused multiply-add would round differently from the CPU's kernels.
target_compile_options(allfold_cuda PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr --fmad=false>)
set_target_properties(allfold_cuda PROPERTIES UNITY_BUILD OFF)
