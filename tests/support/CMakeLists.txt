allfold_layer(support SOURCES drawn_collective.cpp guarded_memory.cpp random_layout.cpp USES core)
target_link_libraries(allfold_support PUBLIC GTest::gtest rapidcheck)
