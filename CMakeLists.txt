cmake_minimum_required(VERSION 3.25)
project(allfold VERSION 0.1.0 LANGUAGES C CXX)

option(ALLFOLD_BUILD_TESTS "Build the tests, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(ALLFOLD_PYTHON "Build the Python package's extensions" OFF)
option(ALLFOLD_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(ALLFOLD_WARNINGS_AS_ERRORS "Stop at a compiler warning" OFF)

include(cmake/compiler.cmake)
include(cmake/cuda.cmake)
include(cmake/layers.cmake)

find_package(fmt REQUIRED)
find_package(Threads REQUIRED)
include(cmake/mpi.cmake)

add_subdirectory(src)
if(ALLFOLD_PYTHON)
  add_subdirectory(python)
endif()

if(ALLFOLD_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
