add_subdirectory(fuzz)

# These replace operator new and measure the heap, and so does AddressSanitizer.
if(ALLFOLD_SANITIZE OR NOT TARGET allfold_loader)
  return()
endif()
foreach(program soak starved)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE MPI::MPI_CXX ${CMAKE_DL_LIBS})
endforeach()
target_compile_options(soak PRIVATE -O1)
set_target_properties(starved PROPERTIES ENABLE_EXPORTS ON CXX_VISIBILITY_PRESET default)

allfold_mpi_test(soak_2_ranks soak 2 DROP_IN ARGUMENTS 20000)
allfold_pytest(faults ALLFOLD_TEST_PROGRAMS=${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
