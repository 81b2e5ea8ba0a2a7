allfold_layer(support SOURCES guarded_memory.cpp random_layout.cpp USES core)
target_link_libraries(allfold_support PUBLIC GTest::gtest rapidcheck)
