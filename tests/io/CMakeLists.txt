allfold_test(io SOURCES buffer_test.cpp compact_buffer_test.cpp formats_test.cpp hostile_input.cpp io_test.cpp USES io)
target_compile_definitions(io_test PRIVATE ALLFOLD_GOLDEN_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/golden")
