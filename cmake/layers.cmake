# src/ itself is never on the include path. Each layer exports a folder that holds only a link to
# its own sources, so "NAME/file.hpp" compiles only in targets that use that layer.
function(allfold_view name result)
  set(view ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${view})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${view}/${name} SYMBOLIC)
  set(${result} ${view} PARENT_SCOPE)
endfunction()

# allfold_layer(NAME SOURCES ... USES ...) makes the static library allfold_NAME from this folder.
function(allfold_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "SOURCES;USES")
  allfold_view(${name} view)
  add_library(allfold_${name} STATIC ${layer_SOURCES})
  target_include_directories(allfold_${name} PUBLIC ${view} ${PROJECT_SOURCE_DIR}/include)
  list(TRANSFORM layer_USES PREPEND allfold_)
  target_link_libraries(allfold_${name} PUBLIC ${layer_USES})
endfunction()
