allfold_layer(memory SOURCES allocation.cpp average_payload.cpp copy_payload.cpp fill_payload.cpp plain_payload.cpp
                             staging.cpp stream_copy.cpp sum_payload.cpp
              USES core kernels codec)
target_sources(allfold_memory PRIVATE device/device.cpp device/device_coder.cpp device/lane.cpp device/queue.cpp
                                      device/reach.cpp device/resident_payload.cpp device/staged_payload.cpp
                                      device/stream_memory.cpp)
target_link_libraries(allfold_memory PRIVATE ${CMAKE_DL_LIBS})
