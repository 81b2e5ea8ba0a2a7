add_executable(diagnosis_test ../mpi/main.cpp check_test.cpp job_test.cpp timeout_test.cpp)
target_link_libraries(diagnosis_test PRIVATE allfold_mpi allfold_support)

allfold_mpi_test(check diagnosis_test 4 FILTER Check.* ENVIRONMENT ALLFOLD_CHECK=1)
allfold_mpi_test(timeout diagnosis_test 4 FILTER Timeout.* ENVIRONMENT ALLFOLD_TIMEOUT=1)
allfold_mpi_test(collectives_under_diagnosis mpi_test 2 FILTER Collectives.*
                 ENVIRONMENT ALLFOLD_CHECK=1 ALLFOLD_TIMEOUT=100)
allfold_mpi_test(reproducible_by_setting diagnosis_test 3 FILTER Job.Sums*
                 ENVIRONMENT ALLFOLD_REPRODUCIBLE=1)
allfold_pytest(jobs ALLFOLD_TEST_PROGRAMS=${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
