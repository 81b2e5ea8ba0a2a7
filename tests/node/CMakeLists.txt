allfold_test(node SOURCES mixed_test.cpp node_test.cpp USES node)
