allfold_layer(preload SOURCES abi_check.cpp blocking.cpp call_cost.cpp completion.cpp entry.cpp
                              fortran.cpp fortran_windows.cpp info.cpp lifecycle.cpp nonblocking.cpp
                              ops.cpp report.cpp requests.cpp window_access.cpp window_epochs.cpp
                              window_lifetime.cpp window_table.cpp
              USES mpi)

add_library(allfold_preload_module MODULE $<TARGET_OBJECTS:allfold_preload>)
target_link_libraries(allfold_preload_module PRIVATE allfold_mpi ${CMAKE_DL_LIBS})
# Only MPI's names are exported, so a program that also links liballfold keeps its own copy.
target_link_options(allfold_preload_module PRIVATE
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(allfold_preload_module PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                                                        OUTPUT_NAME allfold_preload)
