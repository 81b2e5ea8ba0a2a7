allfold_layer(io SOURCES array.cpp cells.cpp dtype.cpp file.cpp fill_value.cpp npy_header.cpp
                         pending_file.cpp reader.cpp tiles.cpp writer.cpp
              USES core codec compress)
add_subdirectory(netcdf)
