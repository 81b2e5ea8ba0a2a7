# In layer order: see docs/architecture.md.
add_subdirectory(core)
add_subdirectory(kernels)
add_subdirectory(memory)
add_subdirectory(node)
add_subdirectory(io)
add_subdirectory(mpi)
add_subdirectory(preload)
add_subdirectory(cli)
