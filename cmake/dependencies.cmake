# Libraries come from the system. On request, fmt, Highway or xxHash is downloaded instead, in the
# release that Debian 12 has. This runs before our own compiler options are set, so that they do not apply.
option(ALLFOLD_DOWNLOAD "Download fmt, Highway and xxHash if they are not installed" OFF)

find_package(Threads REQUIRED)
find_package(zstd 1.4 CONFIG REQUIRED)
find_package(fmt 9 QUIET)
find_package(hwy QUIET)
find_path(XXHASH_INCLUDE_DIR xxhash.h)
find_library(XXHASH_LIBRARY xxhash)

# allfold_download(NAME PACKAGE REPOSITORY COMMIT [OPTION...]) builds a static library of our own.
function(allfold_download name package repository commit)
  set(advice "${name} is not installed. Debian has it as ${package}.")
  if(NOT ALLFOLD_DOWNLOAD)
    message(FATAL_ERROR "${advice} Or configure with -DALLFOLD_DOWNLOAD=ON.")
  endif()
  message(NOTICE "${advice} Downloading it instead.")
  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
  set(CMAKE_POLICY_DEFAULT_CMP0063 NEW)
  set(CMAKE_POLICY_DEFAULT_CMP0126 NEW)
  set(CMAKE_POSITION_INDEPENDENT_CODE ON)
  set(CMAKE_CXX_VISIBILITY_PRESET hidden)
  set(CMAKE_UNITY_BUILD OFF)
  set(BUILD_SHARED_LIBS OFF)
  foreach(part CONTRIB EXAMPLES INSTALL TESTS)
    set(HWY_ENABLE_${part} OFF)
  endforeach()
  include(FetchContent)
  FetchContent_Declare(${name} URL https://github.com/${repository}/archive/${commit}.tar.gz ${ARGN})
  FetchContent_MakeAvailable(${name})
  set(${name}_SOURCE_DIR ${${name}_SOURCE_DIR} PARENT_SCOPE)
endfunction()

if(NOT TARGET fmt::fmt) # 9.1.0
  allfold_download(fmt libfmt-dev fmtlib/fmt a33701196adfad74917046096bf5a2aa0ab0bb50)
  set_target_properties(fmt PROPERTIES SYSTEM ON)
endif()

if(NOT TARGET hwy::hwy) # 1.0.3
  allfold_download(hwy libhwy-dev google/highway 58746ca5b9f9444a2a3549704602ecc6239f8f41
                   OVERRIDE_FIND_PACKAGE)
  set_target_properties(hwy PROPERTIES SYSTEM ON)
  add_library(hwy::hwy ALIAS hwy)
endif()

if(XXHASH_INCLUDE_DIR AND XXHASH_LIBRARY)
  add_library(allfold_xxhash INTERFACE)
  target_include_directories(allfold_xxhash SYSTEM INTERFACE ${XXHASH_INCLUDE_DIR})
  target_link_libraries(allfold_xxhash INTERFACE ${XXHASH_LIBRARY})
else() # 0.8.1
  allfold_download(xxhash libxxhash-dev Cyan4973/xxHash 35b0373c697b5f160d3db26b1cbb45a0d5ba788c)
  file(COPY ${xxhash_SOURCE_DIR}/xxhash.h DESTINATION ${PROJECT_BINARY_DIR}/xxhash)
  add_library(allfold_xxhash STATIC ${xxhash_SOURCE_DIR}/xxhash.c)
  target_include_directories(allfold_xxhash SYSTEM INTERFACE ${PROJECT_BINARY_DIR}/xxhash)
  set_target_properties(allfold_xxhash PROPERTIES POSITION_INDEPENDENT_CODE ON)
endif()
