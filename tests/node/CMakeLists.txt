allfold_test(node SOURCES borrowed_test.cpp grid_test.cpp mixed_test.cpp node_test.cpp USES node)
# So many threads take long, and show most under ThreadSanitizer.
if(NOT CMAKE_CXX_FLAGS MATCHES "sanitize=thread")
  target_compile_definitions(node_test PRIVATE ALLFOLD_MOST_THREADS=40)
else()
  target_compile_definitions(node_test PRIVATE ALLFOLD_MOST_THREADS=128)
endif()
