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
add_custom_target(allfold_python)

# allfold_extension(NAME SOURCES ... USES ...) makes allfold._NAME, with its own copy of the layers.
function(allfold_extension name)
  cmake_parse_arguments(PARSE_ARGV 1 extension "" "" "SOURCES;USES")
  nanobind_add_module(_${name} NOMINSIZE NB_DOMAIN allfold NB_SUPPRESS_WARNINGS ${extension_SOURCES})
  list(TRANSFORM extension_USES PREPEND allfold_)
  target_link_libraries(_${name} PRIVATE ${extension_USES})
  # Exported, the layers' API could bind to a liballfold of another version in the same process.
  target_link_options(_${name} PRIVATE LINKER:--exclude-libs,ALL)
  set_target_properties(_${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN
                                            BUILD_RPATH ${PROJECT_BINARY_DIR}/lib)
  add_dependencies(allfold_python _${name})
  install(TARGETS _${name} DESTINATION allfold COMPONENT python)
endfunction()

allfold_extension(core SOURCES src/array.cpp src/compress.cpp src/graph.cpp src/module.cpp
                               src/storage.cpp src/torch_memory.cpp src/uncompiled.cpp
                  USES compress graph hdf5_filter io)
target_compile_definitions(_core PRIVATE ALLFOLD_VERSION="${PROJECT_VERSION}")

add_dependencies(allfold_python allfold_hdf5_plugin)
install(TARGETS allfold_hdf5_plugin DESTINATION allfold/hdf5_plugin COMPONENT python)

if(HWLOC_INCLUDE_DIR AND HWLOC_LIBRARY)
  allfold_extension(group SOURCES src/group.cpp USES group)
  set_target_properties(_group PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()

if(TARGET allfold_mpi)
  allfold_extension(mpi SOURCES src/array.cpp src/collectives.cpp src/operand.cpp src/request.cpp
                            src/turn.cpp src/uncompiled.cpp
                    USES mpi)
  set_target_properties(_mpi PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()

if(TARGET allfold_cuda)
  add_dependencies(allfold_python allfold_cuda)
  install(TARGETS allfold_cuda DESTINATION allfold COMPONENT python)
endif()

# nanobind's own sources are not ours to fix, and cannot share a compilation.
get_directory_property(targets BUILDSYSTEM_TARGETS)
list(FILTER targets INCLUDE REGEX ^nanobind)
set_target_properties(${targets} PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)
foreach(target ${targets})
  target_compile_options(${target} PRIVATE -w)
endforeach()
