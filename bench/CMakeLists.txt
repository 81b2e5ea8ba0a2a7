add_executable(forwarding_bench forwarding.cpp)
target_link_libraries(forwarding_bench PRIVATE MPI::MPI_CXX)

add_executable(drop_in_bench drop_in.cpp)
target_link_libraries(drop_in_bench PRIVATE MPI::MPI_CXX)

add_executable(window_bench windows.cpp)
target_link_libraries(window_bench PRIVATE MPI::MPI_CXX)

# It defines the sanitizer's entry points itself, so it is compiled with one but not linked.
if(NOT ALLFOLD_SANITIZE AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  get_target_property(node_sources allfold_node SOURCES)
  list(TRANSFORM node_sources PREPEND ${PROJECT_SOURCE_DIR}/src/node/)
  set(unwatched_sources ${node_sources})
  list(FILTER unwatched_sources INCLUDE REGEX "/(inbox|shared_heap|relax|grid).cpp")
  list(REMOVE_ITEM node_sources ${unwatched_sources})
  add_library(watched_node OBJECT EXCLUDE_FROM_ALL ${node_sources})
  target_compile_options(watched_node PRIVATE -O1 -fsanitize=thread -Wno-tsan)
  target_link_libraries(watched_node PUBLIC allfold_node)
  set_target_properties(watched_node PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  add_executable(cache_lines_bench EXCLUDE_FROM_ALL cache_lines.cpp ${unwatched_sources})
  target_link_libraries(cache_lines_bench PRIVATE watched_node)
endif()

add_subdirectory(gpu)
add_subdirectory(scale)
