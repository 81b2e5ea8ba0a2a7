allfold_layer(memory SOURCES allocation.cpp copy_payload.cpp plain_payload.cpp staging.cpp
                             stream_copy.cpp sum_payload.cpp
              USES core kernels)
