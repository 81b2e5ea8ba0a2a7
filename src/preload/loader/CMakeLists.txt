# LD_PRELOAD reaches every child process, so this library needs only libc: an MPI or a C++ runtime
# of its own would take the place of the program's.
list(TRANSFORM ALLFOLD_ABIS PREPEND allfold_ OUTPUT_VARIABLE adapters)
list(TRANSFORM ALLFOLD_ABIS APPEND .map OUTPUT_VARIABLE maps)
add_custom_command(
  OUTPUT symbols.inc ${maps}
  COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DFOLDER=${CMAKE_LIBRARY_OUTPUT_DIRECTORY}
          "-DABIS=${ALLFOLD_ABIS}" -P ${CMAKE_CURRENT_SOURCE_DIR}/list_symbols.cmake
  DEPENDS ${adapters} list_symbols.cmake
  VERBATIM)

add_library(allfold_loading OBJECT adapters.cpp targets.cpp trampolines.cpp symbols.inc)
target_include_directories(allfold_loading PRIVATE ${CMAKE_CURRENT_BINARY_DIR} ${PROJECT_BINARY_DIR}/layers/preload)
target_compile_options(allfold_loading PRIVATE -fno-exceptions -fno-rtti -fno-lto)
target_link_libraries(allfold_loading PUBLIC allfold_abi)

function(allfold_loader target file exports)
  add_library(${target} MODULE)
  target_link_libraries(${target} PRIVATE allfold_loading)
  target_link_options(${target} PRIVATE LINKER:--as-needed,--version-script=${exports})
  set_target_properties(${target} PROPERTIES LINK_DEPENDS ${exports} OUTPUT_NAME ${file})
  allfold_part(${target})
  add_dependencies(allfold_command ${target})
endfunction()

allfold_loader(allfold_loader allfold_preload ${CMAKE_CURRENT_SOURCE_DIR}/../exports.map)
# A program may ask whether a function exists. These export only what one ABI has.
if(NOT ALLFOLD_ABIS STREQUAL ALLFOLD_FIRST_ABI)
  foreach(abi ${ALLFOLD_ABIS})
    allfold_loader(allfold_loader_${abi} allfold_preload_${abi} ${CMAKE_CURRENT_BINARY_DIR}/${abi}.map)
  endforeach()
endif()
