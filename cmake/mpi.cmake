set(MPI_CXX_SKIP_MPICXX ON)
set(MPI_DETERMINE_LIBRARY_VERSION ON)
if(NOT DEFINED ALLFOLD_MPI)
  find_package(MPI COMPONENTS CXX)
  set(ALLFOLD_MPI ${MPI_FOUND}) # Not cached, so that an MPI installed later is found.
endif()
if(NOT ALLFOLD_MPI)
  message(STATUS "Building without MPI: only compression and the graph operators")
  return()
endif()
find_package(MPI REQUIRED COMPONENTS CXX)

include(CheckCXXSymbolExists)
include(CMakePushCheckState)
cmake_push_check_state(RESET)
set(CMAKE_REQUIRED_LIBRARIES MPI::MPI_CXX)

check_cxx_symbol_exists(OPEN_MPI mpi.h ALLFOLD_MPI_IS_OPEN_MPI)
if(ALLFOLD_MPI_IS_OPEN_MPI)
  set(ALLFOLD_MPI_FAMILY openmpi)
else()
  set(ALLFOLD_MPI_FAMILY mpich)
endif()

# Version macros do not tell: Open MPI 5.0 reports MPI 3.1, yet has sessions.
check_cxx_symbol_exists(PMPI_Allreduce_c mpi.h ALLFOLD_HAS_LARGE_COUNTS)
check_cxx_symbol_exists(PMPI_Session_init mpi.h ALLFOLD_HAS_SESSIONS)
check_cxx_symbol_exists(PMPI_Allreduce_init mpi.h ALLFOLD_HAS_PERSISTENT_COLLECTIVES)
check_cxx_symbol_exists(PMPI_Request_get_status_any mpi.h ALLFOLD_HAS_STATUS_OF_MANY)
cmake_pop_check_state()

set(ALLFOLD_MPI_FEATURES)
foreach(feature ALLFOLD_HAS_LARGE_COUNTS ALLFOLD_HAS_SESSIONS ALLFOLD_HAS_PERSISTENT_COLLECTIVES
                ALLFOLD_HAS_STATUS_OF_MANY)
  if(${feature})
    list(APPEND ALLFOLD_MPI_FEATURES ${feature})
  endif()
endforeach()
