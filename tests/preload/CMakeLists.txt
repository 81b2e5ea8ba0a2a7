find_package(MPI REQUIRED COMPONENTS C)
foreach(program bounded_program job_program plain_program session_program)
  add_executable(${program} ${program}.c)
  target_link_libraries(${program} PRIVATE MPI::MPI_C m)
  target_compile_definitions(${program} PRIVATE $<TARGET_PROPERTY:allfold_abi_${ALLFOLD_FIRST_ABI},INTERFACE_COMPILE_DEFINITIONS>)
endforeach()

add_executable(window_program windows/calls.cpp windows/errors.cpp windows/main.cpp
                              windows/pairs.cpp windows/polling.cpp windows/resources.cpp
                              windows/starving.cpp)
target_link_libraries(window_program PRIVATE MPI::MPI_C Threads::Threads)
target_compile_definitions(window_program PRIVATE $<TARGET_PROPERTY:allfold_abi_${ALLFOLD_FIRST_ABI},INTERFACE_COMPILE_DEFINITIONS> OMPI_SKIP_MPICXX
                                                  MPICH_SKIP_MPICXX)
target_compile_options(window_program PRIVATE -O0)

allfold_pytest(drop_in ALLFOLD_TEST_PROGRAMS=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}
               ALLFOLD_TEST_HAS_PERSISTENT=$<BOOL:${MPI__MPI_CXX_HAS_PERSISTENT_COLLECTIVES}>
               ALLFOLD_TEST_SANITIZED=$<BOOL:${ALLFOLD_SANITIZE}>)

# The drop-in is linked in, so that these tests can look at its state.
add_executable(preload_test ../mpi/main.cpp assumptions_test.cpp overlap_test.cpp
                            requests_test.cpp traps_test.cpp $<TARGET_OBJECTS:allfold_preload>)
target_include_directories(preload_test PRIVATE ../mpi)
target_link_libraries(preload_test PRIVATE allfold_abi allfold_modelled Threads::Threads)

allfold_mpi_test(preload_2_ranks preload_test 2 FILTER -*.OnlyAnInt* ENVIRONMENT OMPI_MPI_THREAD_LEVEL=3
                 MPIR_CVAR_DEFAULT_THREAD_LEVEL=MPI_THREAD_MULTIPLE)
foreach(ranks 1 5)
  allfold_mpi_test(preload_${ranks}_ranks preload_test ${ranks} FILTER RandomRequests.*)
endforeach()
allfold_mpi_test(preload_3_ranks preload_test 3 FILTER -Threads.*:RandomRequests.*:*.OnlyAnInt*)
allfold_mpi_test(preload_count_limit preload_test 2 FILTER RandomRequests.*:*.OnlyAnInt* ENVIRONMENT
                 ALLFOLD_COUNT_LIMIT=7 ALLFOLD_PRETEND_NODES=1)
