# A user's project. It takes Allfold from GIT_URL if that is given, and from an installed tree if not.
cmake_minimum_required(VERSION 3.25)
project(consumer CXX)

if(GIT_URL)
  include(fetch.cmake)
else()
  find_package(allfold 0.1 REQUIRED ${COMPONENTS})
endif()

add_executable(serial serial.cpp)
target_link_libraries(serial PRIVATE allfold::compress allfold::graph)
install(TARGETS serial DESTINATION bin)

if(TARGET allfold::mpi)
  add_executable(parallel parallel.cpp)
  target_link_libraries(parallel PRIVATE allfold::allfold)
endif()

if(EXAMPLES)
  add_executable(examples ${EXAMPLES})
  target_include_directories(examples PRIVATE ..)
  target_link_libraries(examples PRIVATE allfold::mpi)
endif()
