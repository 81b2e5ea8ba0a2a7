allfold_layer(graph SOURCES api.cpp checked_task.cpp host/edge_list.cpp host/host_engine.cpp
                            host/reference.cpp host/simd_kernels.cpp host/tile.cpp host/backward.cpp
                            host/forward.cpp
              USES core kernels memory)
add_subdirectory(device)

allfold_use_highway(allfold_graph host/simd_kernels.cpp)
