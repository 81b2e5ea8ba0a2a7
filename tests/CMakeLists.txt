find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

# Test code gains nothing from optimisation, and builds three times faster without it.
add_compile_options(-O0 -Wno-psabi)

add_subdirectory(support)

# allfold_test(NAME SOURCES ... USES ...) adds a test program that needs no MPI.
function(allfold_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "SOURCES;USES")
  add_executable(${name}_test ${test_SOURCES})
  list(TRANSFORM test_USES PREPEND allfold_)
  target_link_libraries(${name}_test PRIVATE ${test_USES} allfold_support GTest::gtest_main)
  add_test(NAME ${name} COMMAND ${name}_test --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES LABELS unit ENVIRONMENT RC_PARAMS=seed=1 TIMEOUT 300)
endfunction()

# allfold_mpi_test(NAME PROGRAM RANKS [DROP_IN] [FILTER pattern] [ENVIRONMENT NAME=value...]) runs a
# test program under the launcher, and with DROP_IN under `allfold run`. A program that is not
# GoogleTest's takes ARGUMENTS in place of FILTER.
function(allfold_mpi_test name program ranks)
  cmake_parse_arguments(PARSE_ARGV 3 test DROP_IN FILTER "ARGUMENTS;ENVIRONMENT")
  if(test_DROP_IN)
    set(runner $<TARGET_FILE:allfold_command> run)
  endif()
  if(NOT test_FILTER)
    set(test_FILTER *)
  endif()
  if(NOT test_ARGUMENTS)
    set(test_ARGUMENTS --gtest_brief=1 --gtest_filter=${test_FILTER})
  endif()
  add_test(NAME ${name} COMMAND ${MPIEXEC_EXECUTABLE} -n ${ranks} ${runner} $<TARGET_FILE:${program}>
                                ${test_ARGUMENTS})
  list(APPEND test_ENVIRONMENT RC_PARAMS=seed=1 ASAN_OPTIONS=detect_leaks=0 OMPI_ALLOW_RUN_AS_ROOT=1
       OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
       PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe)
  set_tests_properties(${name} PROPERTIES LABELS mpi TIMEOUT 300 ENVIRONMENT "${test_ENVIRONMENT}")
endfunction()

set(ALLFOLD_TEST_PYTHON /usr/bin/python3 CACHE FILEPATH "A Python that has pytest and NumPy")

# allfold_pytest(NAME [NAME=value...]) runs this folder's Python tests on the built command.
function(allfold_pytest name)
  add_test(NAME ${name} COMMAND ${ALLFOLD_TEST_PYTHON} -m pytest ${CMAKE_CURRENT_SOURCE_DIR})
  set(environment
      ALLFOLD_TEST_COMMAND=$<TARGET_FILE:allfold_command> ALLFOLD_TEST_MPIEXEC=${MPIEXEC_EXECUTABLE}
      ALLFOLD_TEST_MPI_FAMILY=${ALLFOLD_MPI_FAMILY} ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS command ENVIRONMENT "${environment}" TIMEOUT 600)
endfunction()

add_subdirectory(core)
add_subdirectory(kernels)
add_subdirectory(codec)
add_subdirectory(graph)
add_subdirectory(schedule)
add_subdirectory(node)
add_subdirectory(engine)
add_subdirectory(group)
add_subdirectory(io)
add_subdirectory(ptx)
add_subdirectory(package)
add_subdirectory(hardening)

if(NOT TARGET allfold_loader)
  message(STATUS "The tests that need MPI and the command are left out")
  return()
endif()
add_subdirectory(mpi)
add_subdirectory(rma)
add_subdirectory(preload)
add_subdirectory(diagnosis)
add_subdirectory(device)
add_subdirectory(cli)
