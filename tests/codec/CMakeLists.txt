allfold_test(codec SOURCES bounds_test.cpp damage_test.cpp format_test.cpp same_bytes_test.cpp
                           fields.cpp hostile_streams.cpp
                   USES codec)

if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=fuzzer-no-link")
  add_executable(codec_fuzzer fuzz_streams.cpp hostile_streams.cpp)
  target_link_libraries(codec_fuzzer PRIVATE allfold_codec)
  target_link_options(codec_fuzzer PRIVATE -fsanitize=fuzzer)
endif()
