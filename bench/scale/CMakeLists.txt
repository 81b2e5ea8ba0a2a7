option(ALLFOLD_SIMULATE "Build the benchmarks at scale, which need SimGrid" OFF)
if(NOT ALLFOLD_SIMULATE)
  return()
endif()

find_library(SIMGRID_LIBRARY simgrid REQUIRED)
find_path(SMPI_INCLUDE_DIR smpi.h PATH_SUFFIXES smpi REQUIRED)

# The library's own executor, compiled against the simulator's mpi.h.
set(executor agreement.cpp status.cpp topology.cpp network/dispatch.cpp network/executor.cpp
             network/link.cpp network/network.cpp network/stream_slots.cpp network/transfers.cpp
             network/window.cpp)
list(TRANSFORM executor PREPEND ${PROJECT_SOURCE_DIR}/src/mpi/)
add_executable(simulate cluster.cpp folded_memory.cpp simulate.cpp simulated_messages.cpp
                        simulated_rank.cpp ${executor})
target_include_directories(simulate PRIVATE ${PROJECT_BINARY_DIR}/layers/mpi)
target_include_directories(simulate SYSTEM PRIVATE ${SMPI_INCLUDE_DIR})
target_link_libraries(simulate PRIVATE allfold_schedule allfold_node ${SIMGRID_LIBRARY})
set_source_files_properties(folded_memory.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_executable(setup_cost setup_cost.cpp)
target_link_libraries(setup_cost PRIVATE allfold_schedule)
