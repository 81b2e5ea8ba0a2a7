if(NOT ALLFOLD_CUDA)
  return()
endif()

add_executable(gpu_bench allreduce.cpp atomic_peer.cu codec.cpp graph.cpp kernels.cpp main.cpp nccl.cpp)
target_link_libraries(gpu_bench PRIVATE allfold_compress allfold_graph allfold_mpi CUDA::cudart_static ${CMAKE_DL_LIBS})
target_compile_options(gpu_bench PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O1>)
add_dependencies(gpu_bench allfold_interpreted)

allfold_mpi_test(ptx_gpu_bench gpu_bench 2 ARGUMENTS --smoke ENVIRONMENT
                 LD_LIBRARY_PATH=$<TARGET_FILE_DIR:allfold_interpreted>:$<TARGET_FILE_DIR:allfold_stand_in>)
set_tests_properties(ptx_gpu_bench PROPERTIES FAIL_REGULAR_EXPRESSION "refuses the route")
