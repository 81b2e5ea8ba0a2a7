# The standard ABI has no Fortran bindings.
if(NOT abi STREQUAL mpi_abi)
  set(fortran fortran.cpp fortran_arguments.cpp fortran_sections.cpp fortran_windows.cpp)
endif()
allfold_layer(
  preload
  SOURCES call_cost.cpp collectives.cpp communicators.cpp completion.cpp entry.cpp ${fortran} lifecycle.cpp
          memory.cpp ops.cpp report.cpp requests.cpp roll_call.cpp standing.cpp window_access.cpp
          window_epochs.cpp window_lifetime.cpp window_table.cpp
  USES abi rma${variant})

# Only MPI's names are exported, so a program that also links liballfold keeps its own copy. Calls
# among them stay within the adapter. Unlike a run path, the old kind of search path leaves the
# program's own in force, so the adapter takes the C++ runtime that the program would.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_library(allfold_${abi} MODULE $<TARGET_OBJECTS:allfold_preload${variant}>)
target_link_libraries(allfold_${abi} PRIVATE allfold_abi allfold_rma${variant})
target_link_options(
  allfold_${abi} PRIVATE
  LINKER:--version-script=${exports},-Bsymbolic-functions,--as-needed,--disable-new-dtags)
set_target_properties(allfold_${abi} PROPERTIES LINK_DEPENDS ${exports})
allfold_part(allfold_${abi})
