allfold_layer(io SOURCES afz_header.cpp afz_reader.cpp afz_writer.cpp alignment.cpp array.cpp
                         buffer_reader.cpp cells.cpp dtype.cpp file.cpp fill_value.cpp format.cpp npy_header.cpp
                         pending_file.cpp reader.cpp spool.cpp temporary_name.cpp tiles.cpp words.cpp writer.cpp
              USES core kernels codec compress)
add_subdirectory(netcdf)
