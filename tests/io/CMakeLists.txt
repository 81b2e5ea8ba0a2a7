allfold_test(io SOURCES buffer_test.cpp formats_test.cpp hostile_input.cpp io_test.cpp USES io)
target_compile_definitions(io_test PRIVATE ALLFOLD_GOLDEN_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/golden")

# See docs/file-format.md.
if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  add_executable(readers_fuzzer hostile_input.cpp readers_fuzzer.cpp)
  target_link_libraries(readers_fuzzer PRIVATE allfold_io)
  target_link_options(readers_fuzzer PRIVATE -fsanitize=fuzzer)
endif()
