# In layer order: see docs/architecture.md.
add_subdirectory(core)
add_subdirectory(kernels)
add_subdirectory(codec)
add_subdirectory(memory)
add_subdirectory(graph)
add_subdirectory(cuda)
add_subdirectory(compress)
add_subdirectory(io/hdf5)

# These are built only for what links them.
add_subdirectory(schedule EXCLUDE_FROM_ALL)
add_subdirectory(node EXCLUDE_FROM_ALL)
add_subdirectory(engine EXCLUDE_FROM_ALL)
add_subdirectory(fabric EXCLUDE_FROM_ALL)
add_subdirectory(group EXCLUDE_FROM_ALL)
add_subdirectory(io EXCLUDE_FROM_ALL)

if(NOT ALLFOLD_MPI)
  return()
endif()
add_subdirectory(mpi)
add_subdirectory(rma)

if(NOT ALLFOLD_BUILD_COMMAND)
  return()
endif()
add_subdirectory(preload)
add_subdirectory(cli)
