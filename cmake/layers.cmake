# src/ itself is never on the include path. Each layer exports a folder that holds only a link to
# its own sources, so "NAME/file.hpp" compiles only in targets that use that layer.
function(allfold_view name result)
  set(view ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${view})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${view}/${name} SYMBOLIC)
  set(${result} ${view} PARENT_SCOPE)
endfunction()

# allfold_layer(NAME SOURCES ... USES ...) makes the static library allfold_NAME from this folder.
# In a folder that is added for each ABI, its name ends in the `variant`.
function(allfold_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "SOURCES;USES")
  allfold_view(${name} view)
  add_library(allfold_${name}${variant} STATIC ${layer_SOURCES})
  target_include_directories(allfold_${name}${variant} PUBLIC ${view} ${PROJECT_SOURCE_DIR}/include)
  list(TRANSFORM layer_USES PREPEND allfold_)
  target_link_libraries(allfold_${name}${variant} PUBLIC ${layer_USES})
endfunction()

# allfold_part(TARGET) marks a module that is loaded from the library folder, so that it is installed there.
function(allfold_part target)
  set_property(GLOBAL APPEND PROPERTY ALLFOLD_PARTS ${target})
endfunction()
