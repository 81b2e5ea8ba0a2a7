allfold_layer(node SOURCES allreduce.cpp channel.cpp segment.cpp USES core kernels memory)
