option(ALLFOLD_NETCDF "Let the command read and write netCDF, if netCDF-C is found" ON)
if(ALLFOLD_NETCDF)
  find_path(NETCDF_INCLUDE_DIR netcdf.h)
  find_library(NETCDF_LIBRARY netcdf)
endif()
if(ALLFOLD_NETCDF AND NETCDF_INCLUDE_DIR AND NETCDF_LIBRARY)
  # The library is loaded at run time, under the name that a link would have recorded.
  execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${NETCDF_LIBRARY} OUTPUT_VARIABLE headers ERROR_QUIET)
endif()
if(NOT "${headers}" MATCHES "SONAME +([^\n]+)")
  message(STATUS "Building the command without netCDF")
  target_sources(allfold_io PRIVATE absent.cpp)
  return()
endif()

cmake_path(GET NETCDF_LIBRARY PARENT_PATH folder)
target_compile_definitions(allfold_io PRIVATE ALLFOLD_NETCDF_SONAME="${CMAKE_MATCH_1}"
                                              ALLFOLD_NETCDF_FOLDER="${folder}")
target_sources(allfold_io PRIVATE calendar.cpp classic_header.cpp classic_size.cpp companions.cpp
                                  coordinates.cpp dataset.cpp encoding.cpp library.cpp netcdf_reader.cpp
                                  netcdf_writer.cpp pairing.cpp result_coordinates.cpp
                                  data_variables.cpp stored_values.cpp units.cpp)
target_sources(allfold_io PRIVATE chunk_walk.cpp filter.cpp stored_bound.cpp structure_copy.cpp
                                  whole_file.cpp)
target_include_directories(allfold_io SYSTEM PRIVATE ${NETCDF_INCLUDE_DIR})
target_link_libraries(allfold_io PRIVATE allfold_hdf5_filter ${CMAKE_DL_LIBS})
