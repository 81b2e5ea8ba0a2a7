allfold_layer(node SOURCES channel.cpp collectives.cpp exchange.cpp from_root.cpp gather.cpp
                           reduce_scatter.cpp segment.cpp shared_out.cpp
              USES core kernels memory)
