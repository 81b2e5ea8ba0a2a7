allfold_layer(node SOURCES alltoall.cpp channel.cpp collectives.cpp exchange.cpp from_root.cpp gather.cpp inbox.cpp
                           reduce_scatter.cpp segment.cpp shared_out.cpp store_choice.cpp tree.cpp
              USES core kernels memory)
