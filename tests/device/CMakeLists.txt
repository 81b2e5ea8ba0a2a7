if(NOT ALLFOLD_CUDA)
  return()
endif()

add_executable(device_test ../kernels/operands.cpp ../mpi/main.cpp behaviour_test.cpp codec_test.cpp counts_test.cpp
                           device_twin.cpp drop_in_test.cpp graph_case.cpp graph_plan_test.cpp graph_test.cpp
                           kernels_test.cpp matrix_test.cpp window_test.cpp)
target_link_libraries(device_test PRIVATE allfold_compress allfold_graph allfold_modelled ${CMAKE_DL_LIBS})
# The drop-in must find the test's own MPIX_Query_cuda_support.
target_link_options(device_test PRIVATE LINKER:--export-dynamic-symbol=MPIX_Query_cuda_support)
add_dependencies(device_test allfold_interpreted allfold_command)

# allfold_device_test(NAME RANKS FILTER [more arguments of allfold_mpi_test]) runs in the interpreter.
set(driver $<TARGET_FILE_DIR:allfold_stand_in>)
set(module $<TARGET_FILE_DIR:allfold_interpreted>)
function(allfold_device_test name ranks filter)
  allfold_mpi_test(ptx_${name} device_test ${ranks} FILTER ${filter} ${ARGN} ENVIRONMENT
                   LD_LIBRARY_PATH=${module}:${driver})
endfunction()
set(collectives DeviceApi.*:DeviceFaults.*:*Matrix*:ForwardedOnDevice.*:DeviceWindow.*)
allfold_device_test(3_ranks 3 ${collectives})
allfold_device_test(across_nodes 3 *Matrix*/0:DeviceApi.*:DeviceWindow.* ENVIRONMENT ALLFOLD_PRETEND_NODES=2,1)
allfold_device_test(drop_in 3 DeviceDropIn.* DROP_IN)
allfold_device_test(cuda_aware_mpi 3 CudaAwareMpi.* DROP_IN ENVIRONMENT ALLFOLD_REPORT=1 TEST_CUDA_AWARE_RANK=1)
set_tests_properties(ptx_cuda_aware_mpi PROPERTIES PASS_REGULAR_EXPRESSION "MPI_Bcast served=0 forwarded=1"
                                                   FAIL_REGULAR_EXPRESSION "FAILED|MPI_Allreduce served=0")
# The sanitizers do not see into kernels, so those run in full only once.
if(ALLFOLD_SANITIZE)
  allfold_device_test(1_rank 1 ${collectives}:DeviceGraphPlan.*:DeviceCodec.The*)
else()
  allfold_device_test(2_ranks 2 ${collectives})
  allfold_device_test(1_rank 1 -DeviceDropIn.*:CudaAwareMpi.*:WithoutModule.*)
endif()

# A driver, and a module that cannot be loaded.
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/broken/liballfold_cuda.so "")
set(module ${CMAKE_CURRENT_BINARY_DIR}/broken)
allfold_device_test(without_module 2 WithoutModule.*)
