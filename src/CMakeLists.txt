# In layer order: see docs/architecture.md.
add_subdirectory(core)
add_subdirectory(cli)
