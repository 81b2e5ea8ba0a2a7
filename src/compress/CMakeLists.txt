allfold_layer(compress SOURCES bound.cpp buffer_header.cpp checksum.cpp compress.cpp engine.cpp
                               fields.cpp
              USES core codec memory)
target_link_libraries(allfold_compress PRIVATE allfold_xxhash)
