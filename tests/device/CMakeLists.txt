# Named as the real module is, in a folder that the tests search first. It is never installed.
set(fake_folder ${CMAKE_CURRENT_BINARY_DIR}/fake)
add_library(allfold_fake_device MODULE fake_codec.cpp fake_device.cpp fake_graph.cpp fake_memory.cpp)
target_link_libraries(allfold_fake_device PRIVATE allfold_cuda_bodies)
# With the sanitizers, -O1 takes three times as long to compile.
target_compile_options(allfold_fake_device PRIVATE $<IF:$<BOOL:${ALLFOLD_SANITIZE}>,-Og,-O1>)
set_target_properties(allfold_fake_device PROPERTIES OUTPUT_NAME allfold_cuda
                                                     LIBRARY_OUTPUT_DIRECTORY ${fake_folder})

add_executable(device_test ../kernels/operands.cpp ../mpi/main.cpp behaviour_test.cpp codec_test.cpp device_twin.cpp
                           drop_in_test.cpp graph_case.cpp graph_plan_test.cpp graph_test.cpp
                           kernels_test.cpp matrix_test.cpp window_test.cpp)
target_link_libraries(device_test PRIVATE allfold_compress allfold_cuda_bodies allfold_graph allfold_modelled
                                          ${CMAKE_DL_LIBS})
add_dependencies(device_test allfold_fake_device allfold_command)

# allfold_device_test(NAME RANKS FILTER [more arguments of allfold_mpi_test])
function(allfold_device_test name ranks filter)
  allfold_mpi_test(device_${name} device_test ${ranks} FILTER ${filter} ${ARGN} ENVIRONMENT
                   LD_LIBRARY_PATH=${fake_folder})
endfunction()
allfold_device_test(1_rank 1 -DeviceDropIn.*)
allfold_device_test(2_ranks 2 -DeviceDropIn.*:DeviceKernels.*:DeviceCodec.*:DeviceGraph*)
allfold_device_test(3_ranks 3 -DeviceDropIn.*:DeviceKernels.*:DeviceCodec.*:DeviceGraph*)
allfold_device_test(across_nodes 3 *Matrix*/0:DeviceApi.*:DeviceWindow.* ENVIRONMENT ALLFOLD_PRETEND_NODES=2,1)
allfold_device_test(drop_in 3 DeviceDropIn.* DROP_IN)

if(ALLFOLD_CUDA)
  set(folders $<TARGET_PROPERTY:allfold_cuda,INCLUDE_DIRECTORIES>)
  add_test(NAME kernels_call_no_host_code
           COMMAND ${CMAKE_COMMAND} -DCOMPILER=${CMAKE_CUDA_COMPILER}
                   "-DINCLUDES=-I$<JOIN:${folders},;-I>" -DFOLDER=${PROJECT_SOURCE_DIR}/src/cuda
                   -P ${CMAKE_CURRENT_SOURCE_DIR}/check_device_calls.cmake)
  # The longest of its label, so it starts first.
  set_tests_properties(kernels_call_no_host_code PROPERTIES LABELS unit COST 30)
endif()
