target_sources(allfold_graph PRIVATE device_engine.cpp)
