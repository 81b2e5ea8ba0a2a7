# scripts/packages tries the rest of this folder on installed trees.

# allfold_exports_test(NAME TARGET -DOPTION=value...): see check_exports.cmake.
function(allfold_exports_test name target)
  if(TARGET ${target})
    add_test(NAME exports_${name}
             COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DLIBRARY=$<TARGET_FILE:${target}> ${ARGN}
                     -P ${CMAKE_CURRENT_SOURCE_DIR}/check_exports.cmake)
    set_tests_properties(exports_${name} PROPERTIES LABELS unit)
  endif()
endfunction()

if(ALLFOLD_SANITIZE)
  return()
endif()
if(ALLFOLD_MPI)
  allfold_exports_test(library allfold -DGROUPS=serial,mpi)
else()
  allfold_exports_test(library allfold -DGROUPS=serial)
endif()
allfold_exports_test(cuda allfold_cuda -DGROUPS=cuda)
allfold_exports_test(loader allfold_loader "-DPATTERN=^(MPIX?|mpix?)_")
allfold_exports_test(adapter allfold_${ALLFOLD_FIRST_ABI} "-DPATTERN=^(MPIX?_|mpix?_|allfold_note_wrapper)")
