option(ALLFOLD_SIMULATE "Build the benchmarks at scale, which need SimGrid" OFF)
if(NOT ALLFOLD_SIMULATE)
  return()
endif()

find_library(SIMGRID_LIBRARY simgrid REQUIRED)
find_path(SMPI_INCLUDE_DIR smpi.h PATH_SUFFIXES smpi REQUIRED)

# The library's own engine, over the simulator's MPI.
add_executable(simulate cluster.cpp folded_memory.cpp simulate.cpp simulated_rank.cpp
                        simulated_transport.cpp)
target_include_directories(simulate SYSTEM PRIVATE ${SMPI_INCLUDE_DIR})
target_link_libraries(simulate PRIVATE allfold_engine ${SIMGRID_LIBRARY})
set_source_files_properties(folded_memory.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# An odd number of nodes, and lengths for short and long algorithms. The results are checked.
foreach(collective allreduce reduce reduce_scatter scan exscan bcast gather scatter allgather)
  add_test(NAME simulated_${collective} COMMAND simulate check 13 ${collective} auto 16 16384 262144)
  set_tests_properties(simulated_${collective} PROPERTIES LABELS unit TIMEOUT 300)
endforeach()
