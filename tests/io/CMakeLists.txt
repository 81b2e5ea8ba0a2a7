allfold_test(io SOURCES buffer_test.cpp io_test.cpp USES io)
