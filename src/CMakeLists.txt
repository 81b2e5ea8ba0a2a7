# In layer order: see docs/architecture.md.
add_subdirectory(core)
add_subdirectory(kernels)
add_subdirectory(cli)
