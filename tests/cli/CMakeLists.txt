set(ALLFOLD_TEST_PYTHON /usr/bin/python3 CACHE FILEPATH "A Python that has pytest and NumPy")

add_test(NAME command COMMAND ${ALLFOLD_TEST_PYTHON} -m pytest ${CMAKE_CURRENT_SOURCE_DIR})
set(environment
    ALLFOLD_TEST_COMMAND=$<TARGET_FILE:allfold_command>
    ALLFOLD_TEST_MPIEXEC=${MPIEXEC_EXECUTABLE}
    ALLFOLD_TEST_MPI_FAMILY=${ALLFOLD_MPI_FAMILY})
set_tests_properties(command PROPERTIES LABELS command ENVIRONMENT "${environment}" TIMEOUT 600)
