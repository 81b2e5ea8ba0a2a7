allfold_test(graph SOURCES bad_input_test.cpp kernels_test.cpp large_test.cpp semantics_test.cpp
                   USES graph)
