allfold_test(kernels SOURCES layouts_test.cpp semantics_test.cpp targets_test.cpp operands.cpp
                             sums_test.cpp
                     USES kernels)
