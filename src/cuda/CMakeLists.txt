if(NOT ALLFOLD_CUDA)
  return()
endif()

# The tests link these a second time, to the interpreter.
add_library(allfold_cuda_objects OBJECT cuda_device.cpp launch_chunks.cu launch_codec.cu launch_graph.cu
                                        launch_strips.cu sort.cu)
allfold_view(cuda view)
target_include_directories(allfold_cuda_objects PRIVATE ${view} ${PROJECT_SOURCE_DIR}/include)
foreach(layer core kernels codec memory graph)
  target_include_directories(allfold_cuda_objects PRIVATE ${PROJECT_BINARY_DIR}/layers/${layer})
endforeach()
target_link_libraries(allfold_cuda_objects PRIVATE CUDA::toolkit)
# A fused multiply-add would round differently from the CPU's kernels. The interpreter reads the PTX.
target_compile_options(allfold_cuda_objects PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr --fmad=false
                                                    -Xfatbin=--compress=false>)
set_target_properties(allfold_cuda_objects PROPERTIES UNITY_BUILD OFF)

add_library(allfold_cuda MODULE $<TARGET_OBJECTS:allfold_cuda_objects>)
target_link_libraries(allfold_cuda PRIVATE CUDA::cudart_static ${CMAKE_DL_LIBS})
set_target_properties(allfold_cuda PROPERTIES LINKER_LANGUAGE CXX)
allfold_part(allfold_cuda)
