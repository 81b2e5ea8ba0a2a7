# LD_PRELOAD reaches every child process, so this library needs only libc: an MPI or a C++ runtime
# of its own would take the place of the program's.
set(features)
foreach(feature MPI_IS_OPEN_MPI HAS_LARGE_COUNTS HAS_PERSISTENT_COLLECTIVES HAS_SESSIONS)
  string(APPEND features $<IF:$<BOOL:${ALLFOLD_${feature}}>,true,false>,)
endforeach()
string(REGEX MATCH "^[-A-Za-z0-9 \t.:]*" version_text "${MPI_CXX_LIBRARY_VERSION_STRING}")
add_custom_command(
  OUTPUT symbols.inc adapters.inc
  COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DOBJDUMP=${CMAKE_OBJDUMP}
          -DADAPTER=$<TARGET_FILE:allfold_adapter> -DFEATURES=${features}
          -DVERSION_TEXT=${version_text} -P ${CMAKE_CURRENT_SOURCE_DIR}/describe_adapter.cmake
  DEPENDS allfold_adapter describe_adapter.cmake
  VERBATIM)

add_library(allfold_loader MODULE adapters.cpp objects.cpp targets.cpp trampolines.cpp symbols.inc
                                  adapters.inc)
target_include_directories(
  allfold_loader PRIVATE ${CMAKE_CURRENT_BINARY_DIR} ${PROJECT_BINARY_DIR}/layers/core
                         ${PROJECT_BINARY_DIR}/layers/preload)
target_compile_options(allfold_loader PRIVATE -fno-exceptions -fno-rtti -fno-lto)
target_link_libraries(allfold_loader PRIVATE ${CMAKE_DL_LIBS})
target_link_options(allfold_loader PRIVATE LINKER:--as-needed,--version-script=${exports})
set_target_properties(allfold_loader PROPERTIES LINK_DEPENDS ${exports} OUTPUT_NAME allfold_preload)
