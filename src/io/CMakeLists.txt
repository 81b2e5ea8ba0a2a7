allfold_layer(io SOURCES afz_header.cpp afz_reader.cpp afz_writer.cpp array.cpp cells.cpp dtype.cpp
                         file.cpp fill_value.cpp npy_header.cpp pending_file.cpp reader.cpp tiles.cpp
                         writer.cpp
              USES core codec compress)
add_subdirectory(netcdf)
