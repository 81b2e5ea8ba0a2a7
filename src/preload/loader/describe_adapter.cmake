# Writes what the loader must know of ADAPTER: the names that it replaces, and the MPI that it needs.
cmake_policy(VERSION 3.25)
execute_process(COMMAND ${NM} --dynamic --defined-only ${ADAPTER} OUTPUT_VARIABLE table
                COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL " (MPI|mpi)[A-Za-z0-9_]+" names "${table}")
list(TRANSFORM names STRIP)
# Every way to start MPI, so that a program of another ABI is refused at its first call.
list(APPEND names MPI_Init MPI_Init_thread mpi_init_ mpi_init_thread_ mpi_init_f08_
     mpi_init_thread_f08_ MPI_Session_init mpi_session_init_ mpi_session_init_f08_)
list(REMOVE_DUPLICATES names)
set(index 0)
foreach(name ${names})
  string(APPEND rows "ALLFOLD_EXPORTED(${index}, ${name})\n")
  math(EXPR index "${index} + 1")
endforeach()
file(CONFIGURE OUTPUT symbols.inc CONTENT "${rows}")

execute_process(COMMAND ${OBJDUMP} -p ${ADAPTER} OUTPUT_VARIABLE headers COMMAND_ERROR_IS_FATAL ANY)
if(NOT headers MATCHES "NEEDED +(libmpi[^\n]*)")
  message(FATAL_ERROR "The drop-in needs an MPI that is a shared library. "
                      "Configure with -DALLFOLD_BUILD_COMMAND=OFF to do without it.")
endif()
cmake_path(GET ADAPTER FILENAME file)
file(CONFIGURE OUTPUT adapters.inc CONTENT
     "Adapter{\"${file}\", R\"text(${VERSION_TEXT})text\", \"${CMAKE_MATCH_1}\", {${FEATURES}}},\n")
