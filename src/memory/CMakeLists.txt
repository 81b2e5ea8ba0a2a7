allfold_layer(memory SOURCES allocation.cpp plain_payload.cpp staging.cpp stream_copy.cpp
              USES core kernels)
