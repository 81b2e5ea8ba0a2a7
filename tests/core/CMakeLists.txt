allfold_test(core SOURCES layout_test.cpp USES core)
