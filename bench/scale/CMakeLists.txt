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

add_executable(setup_cost setup_cost.cpp)
target_link_libraries(setup_cost PRIVATE allfold_schedule)
