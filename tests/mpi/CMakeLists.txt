add_executable(mpi_test main.cpp api_test.cpp collectives_test.cpp modelled_data.cpp
                        type_import_test.cpp)
target_link_libraries(mpi_test PRIVATE allfold_mpi allfold_support)

allfold_mpi_test(mpi_1_rank mpi_test 1)
foreach(ranks 2 3 4 5)
  allfold_mpi_test(mpi_${ranks}_ranks mpi_test ${ranks} FILTER -TypeImport.*)
endforeach()
