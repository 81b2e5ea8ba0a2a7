option(ALLFOLD_NETCDF "Let the command read and write netCDF, if netCDF-C is found" ON)
if(ALLFOLD_NETCDF)
  find_package(netCDF CONFIG QUIET GLOBAL)
endif()
if(NOT ALLFOLD_NETCDF OR NOT netCDF_FOUND)
  message(STATUS "Building the command without netCDF")
  target_sources(allfold_io PRIVATE absent.cpp)
  return()
endif()

# The library is loaded at run time, under the name that a link would have recorded.
target_compile_definitions(allfold_io PRIVATE ALLFOLD_NETCDF_SONAME="$<TARGET_SONAME_FILE_NAME:netCDF::netcdf>"
                                              ALLFOLD_NETCDF_FOLDER="$<TARGET_FILE_DIR:netCDF::netcdf>")
target_sources(allfold_io PRIVATE calendar.cpp classic_header.cpp classic_size.cpp companions.cpp
                                  coordinates.cpp dataset.cpp encoding.cpp library.cpp netcdf_reader.cpp
                                  netcdf_writer.cpp pairing.cpp result_coordinates.cpp
                                  data_variables.cpp stored_values.cpp units.cpp)
target_sources(allfold_io PRIVATE chunk_walk.cpp filter.cpp stored_bound.cpp structure_copy.cpp
                                  whole_file.cpp)
target_include_directories(allfold_io SYSTEM PRIVATE ${netCDF_INCLUDE_DIR})
target_link_libraries(allfold_io PRIVATE allfold_hdf5_filter ${CMAKE_DL_LIBS})
