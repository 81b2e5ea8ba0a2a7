allfold_layer(
  node
  SOURCES alltoall.cpp borrowed.cpp channel.cpp collectives.cpp exchange.cpp from_root.cpp gather.cpp
          grid.cpp inbox.cpp on_grid.cpp reduce_scatter.cpp relax.cpp segment.cpp shared_heap.cpp
          shared_out.cpp store_choice.cpp tree.cpp
  USES core kernels memory)

find_path(HWLOC_INCLUDE_DIR hwloc.h)
find_library(HWLOC_LIBRARY hwloc)
if(HWLOC_INCLUDE_DIR AND HWLOC_LIBRARY)
  target_include_directories(allfold_node SYSTEM PUBLIC ${HWLOC_INCLUDE_DIR})
  target_link_libraries(allfold_node PUBLIC ${HWLOC_LIBRARY})
elseif(ALLFOLD_MPI)
  message(FATAL_ERROR "The collectives need hwloc 2. Debian has it as libhwloc-dev, and conda-forge "
                      "as libhwloc.")
endif()
