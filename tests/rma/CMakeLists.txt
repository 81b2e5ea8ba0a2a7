# The model works element by element, so it is optimised, and left out of the sanitizers.
add_library(allfold_scripts STATIC ../kernels/operands.cpp script.cpp)
target_link_libraries(allfold_scripts PUBLIC allfold_modelled)
target_compile_options(allfold_scripts PRIVATE -O1 -fno-sanitize=all)

add_executable(rma_test ../mpi/main.cpp api_test.cpp concurrency_test.cpp driven_window.cpp
                        model_test.cpp)
target_link_libraries(rma_test PRIVATE allfold_scripts)

allfold_mpi_test(rma_1_rank rma_test 1 FILTER -*.Long*:*.Padding*)
allfold_mpi_test(rma_2_ranks rma_test 2)
allfold_mpi_test(rma_2_ranks_by_1 rma_test 2 ENVIRONMENT ALLFOLD_PRETEND_NODES=1)
# Open MPI takes this component on InfiniBand. Debian's has it, but leaves it off.
if(ALLFOLD_FIRST_ABI STREQUAL openmpi4)
  allfold_mpi_test(rma_ucx rma_test 2 ENVIRONMENT OMPI_MCA_osc=ucx,sm)
  allfold_mpi_test(rma_ucx_by_1 rma_test 2 ENVIRONMENT OMPI_MCA_osc=ucx,sm ALLFOLD_PRETEND_NODES=1)
endif()
allfold_mpi_test(rma_3_ranks_by_2_1 rma_test 3 FILTER *.AFew* ENVIRONMENT
                 ALLFOLD_PRETEND_NODES=2,1)
allfold_mpi_test(rma_3_ranks_by_1 rma_test 3 FILTER *.AFewOrigins* ENVIRONMENT
                 ALLFOLD_PRETEND_NODES=1)
allfold_mpi_test(rma_4_ranks rma_test 4 FILTER *.AFew*:*.APassive*:*.AnExclusive*)
allfold_mpi_test(rma_5_ranks rma_test 5 FILTER *.NoUpdate*)

allfold_pytest(nearest_neighbours ALLFOLD_TEST_EXAMPLE=$<TARGET_FILE:nearest_neighbours>)
add_dependencies(rma_test nearest_neighbours)
