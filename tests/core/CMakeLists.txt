allfold_test(core SOURCES layout_test.cpp threads_test.cpp USES core)
