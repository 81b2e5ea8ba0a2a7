# The Python package's extensions. To try them without installing, with a Python that has nanobind:
#
#   cmake --preset openmpi -DALLFOLD_PYTHON=ON -DPython_EXECUTABLE=$(command -v python)
#   cmake --build build/openmpi --target allfold_python
#   PYTHONPATH=build/openmpi/python python -c 'import allfold'

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

# The package in the build folder: the extensions, beside links to the Python source.
set(package ${CMAKE_CURRENT_BINARY_DIR}/allfold)
file(MAKE_DIRECTORY ${package})
file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/allfold allfold/*)
foreach(entry ${entries})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/allfold/${entry} ${package}/${entry} SYMBOLIC)
endforeach()
file(CREATE_LINK ${PROJECT_BINARY_DIR}/lib ${package}/lib SYMBOLIC)
add_custom_target(allfold_python)

# allfold_extension(NAME SOURCES ... USES ...) makes allfold._NAME, with its own copy of the layers.
function(allfold_extension name)
  cmake_parse_arguments(PARSE_ARGV 1 extension "" "" "SOURCES;USES")
  nanobind_add_module(_${name} NOMINSIZE NB_DOMAIN allfold NB_SUPPRESS_WARNINGS ${extension_SOURCES})
  list(TRANSFORM extension_USES PREPEND allfold_)
  target_link_libraries(_${name} PRIVATE ${extension_USES})
  # Exported, the layers' API could bind to a liballfold of another version in the same process.
  target_link_options(_${name} PRIVATE LINKER:--exclude-libs,ALL)
  set_target_properties(_${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN/lib
                                            BUILD_RPATH ${PROJECT_BINARY_DIR}/lib)
  add_dependencies(allfold_python _${name})
endfunction()

# allfold_pack(TARGET FOLDER) puts a target into that folder of the package.
function(allfold_pack target folder)
  add_dependencies(allfold_python ${target})
  if(NOT ALLFOLD_INSTALL)
    set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH $ORIGIN $ORIGIN/../lib)
  endif()
  install(TARGETS ${target} DESTINATION allfold/${folder} COMPONENT python)
endfunction()

allfold_extension(core SOURCES src/array.cpp src/compress.cpp src/graph.cpp src/module.cpp
                               src/storage.cpp src/torch_memory.cpp src/uncompiled.cpp
                  USES abi compress graph hdf5_filter io)
allfold_pack(_core .)
target_compile_definitions(_core PRIVATE ALLFOLD_VERSION="${PROJECT_VERSION}")

allfold_pack(allfold_hdf5_plugin hdf5_plugin)

if(HWLOC_INCLUDE_DIR AND HWLOC_LIBRARY)
  allfold_extension(group SOURCES src/group.cpp USES group)
  allfold_pack(_group .)
endif()

foreach(abi ${ALLFOLD_ABIS})
  string(REPLACE _${ALLFOLD_FIRST_ABI} "" variant _${abi})
  allfold_extension(mpi${variant} SOURCES src/array.cpp src/collectives.cpp src/operand.cpp src/request.cpp
                                          src/turn.cpp src/uncompiled.cpp
                    USES mpi${variant})
  set_target_properties(_mpi${variant} PROPERTIES OUTPUT_NAME liballfold_${abi}_python SUFFIX .so
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  allfold_pack(_mpi${variant} lib)
endforeach()

get_property(parts GLOBAL PROPERTY ALLFOLD_PARTS)
foreach(part ${parts})
  allfold_pack(${part} lib)
endforeach()
if(TARGET allfold_command)
  allfold_pack(allfold_command bin)
endif()
if(TARGET allfold_command AND SKBUILD)
  install(PROGRAMS command.py DESTINATION ${SKBUILD_SCRIPTS_DIR} RENAME allfold COMPONENT python)
endif()

# nanobind's own sources are not ours to fix, and cannot share a compilation.
get_directory_property(targets BUILDSYSTEM_TARGETS)
list(FILTER targets INCLUDE REGEX ^nanobind)
set_target_properties(${targets} PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)
foreach(target ${targets})
  target_compile_options(${target} PRIVATE -w)
endforeach()
