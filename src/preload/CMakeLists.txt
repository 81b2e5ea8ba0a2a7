allfold_layer(
  preload
  SOURCES call_cost.cpp collectives.cpp communicators.cpp completion.cpp entry.cpp fortran.cpp
          fortran_arguments.cpp fortran_sections.cpp fortran_windows.cpp lifecycle.cpp
          loader/objects.cpp memory.cpp ops.cpp report.cpp requests.cpp roll_call.cpp
          standing.cpp window_access.cpp window_epochs.cpp window_lifetime.cpp window_table.cpp
  USES rma)

# Only MPI's names are exported, so a program that also links liballfold keeps its own copy. Calls
# among them stay within the adapter. Unlike a run path, the old kind of search path leaves the
# program's own in force, so the adapter takes the C++ runtime that the program would.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_library(allfold_adapter MODULE $<TARGET_OBJECTS:allfold_preload>)
target_link_libraries(allfold_adapter PRIVATE allfold_rma ${CMAKE_DL_LIBS})
target_link_options(
  allfold_adapter PRIVATE
  LINKER:--version-script=${exports},-Bsymbolic-functions,--as-needed,--disable-new-dtags)
set_target_properties(allfold_adapter PROPERTIES LINK_DEPENDS ${exports}
                                                 OUTPUT_NAME allfold_${ALLFOLD_MPI_FAMILY})

add_subdirectory(loader)
