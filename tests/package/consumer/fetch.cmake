# Fetches Allfold into FETCHED, and fails if that changes how this project builds.
function(describe_project result)
  foreach(name CMAKE_BUILD_TYPE CMAKE_CXX_FLAGS CMAKE_CXX_STANDARD CMAKE_CXX_VISIBILITY_PRESET
               CMAKE_UNITY_BUILD CMAKE_RUNTIME_OUTPUT_DIRECTORY CMAKE_LIBRARY_OUTPUT_DIRECTORY
               CMAKE_INSTALL_PREFIX CMAKE_MODULE_PATH BUILD_SHARED_LIBS BUILD_TESTING)
    string(APPEND text "${name}=${${name}}\n")
  endforeach()
  foreach(name COMPILE_OPTIONS COMPILE_DEFINITIONS INCLUDE_DIRECTORIES LINK_OPTIONS)
    get_directory_property(value ${name})
    string(APPEND text "${name}=${value}\n")
  endforeach()
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

function(require_own_target_names folder)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  list(FILTER targets EXCLUDE REGEX "^allfold")
  if(targets)
    message(FATAL_ERROR "Allfold took the target names ${targets}")
  endif()
  get_directory_property(children DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(child ${children})
    require_own_target_names(${child})
  endforeach()
endfunction()

describe_project(before)
include(FetchContent)
FetchContent_Declare(
  allfold GIT_REPOSITORY ${GIT_URL} GIT_TAG main
  # The rest only lays the folders out for ../cached-compile.
  SOURCE_DIR ${FETCHED} BINARY_DIR ${FETCHED}/build/fetched PATCH_COMMAND mkdir -p build/fetched)
FetchContent_MakeAvailable(allfold)
describe_project(after)

if(NOT before STREQUAL after)
  message(FATAL_ERROR "Allfold changed\n${before}into\n${after}")
endif()
require_own_target_names(${FETCHED})
if(EXISTS ${PROJECT_BINARY_DIR}/CPackConfig.cmake)
  message(FATAL_ERROR "Allfold set CPack up for its parent")
endif()
