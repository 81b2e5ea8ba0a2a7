target_sources(allfold_graph PRIVATE device_engine.cpp device_order.cpp launch_shape.cpp)
