# Apart from the rest of io, which neither the plugin nor the Python package needs.
set(view ${PROJECT_BINARY_DIR}/layers/hdf5_filter)
file(MAKE_DIRECTORY ${view}/io)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${view}/io/hdf5 SYMBOLIC)
add_library(allfold_hdf5_filter STATIC caller.cpp filter.cpp parameters.cpp)
target_include_directories(allfold_hdf5_filter PUBLIC ${view})
target_link_libraries(allfold_hdf5_filter PUBLIC allfold_compress PRIVATE ${CMAKE_DL_LIBS})

# In a folder of its own, as HDF5 loads every library on its plugin path. It is never unloaded: one
# HDF5 may close it while another in the process still has the filter.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_library(allfold_hdf5_plugin MODULE plugin.cpp)
target_link_libraries(allfold_hdf5_plugin PRIVATE allfold_hdf5_filter)
target_link_options(allfold_hdf5_plugin PRIVATE LINKER:--version-script=${exports},-z,nodelete)
set_target_properties(
  allfold_hdf5_plugin PROPERTIES OUTPUT_NAME allfold_hdf5 LINK_DEPENDS ${exports}
                                 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/hdf5/plugin)
