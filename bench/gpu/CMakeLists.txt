add_executable(gpu_bench allreduce.cpp codec.cpp graph.cpp kernels.cpp main.cpp nccl.cpp)
target_link_libraries(gpu_bench PRIVATE allfold_compress allfold_graph allfold_mpi ${CMAKE_DL_LIBS})
target_compile_options(gpu_bench PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O1>)
add_dependencies(gpu_bench allfold_fake_device)
if(ALLFOLD_CUDA)
  target_sources(gpu_bench PRIVATE atomic_peer.cu)
  target_link_libraries(gpu_bench PRIVATE CUDA::cudart_static)
  target_compile_definitions(gpu_bench PRIVATE ALLFOLD_HAS_ATOMIC_PEER)
endif()

allfold_mpi_test(gpu_bench gpu_bench 2 ARGUMENTS --smoke ENVIRONMENT
                 LD_LIBRARY_PATH=$<TARGET_FILE_DIR:allfold_fake_device>)
set_tests_properties(gpu_bench PROPERTIES FAIL_REGULAR_EXPRESSION "refuses the route")
