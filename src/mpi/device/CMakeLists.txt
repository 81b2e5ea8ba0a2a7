target_sources(allfold_mpi PRIVATE device_node.cpp device_route.cpp local.cpp)
