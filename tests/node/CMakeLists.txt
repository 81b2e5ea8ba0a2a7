allfold_test(node SOURCES node_test.cpp USES node)
