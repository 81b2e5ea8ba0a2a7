add_executable(gpu_bench allreduce.cpp codec.cpp kernels.cpp main.cpp nccl.cpp)
target_link_libraries(gpu_bench PRIVATE allfold_compress allfold_mpi ${CMAKE_DL_LIBS})
target_compile_options(gpu_bench PRIVATE -O1)
add_dependencies(gpu_bench allfold_fake_device)

allfold_mpi_test(gpu_bench gpu_bench 2 ARGUMENTS --smoke ENVIRONMENT
                 LD_LIBRARY_PATH=$<TARGET_FILE_DIR:allfold_fake_device>)
set_tests_properties(gpu_bench PROPERTIES FAIL_REGULAR_EXPRESSION "refuses the route")
