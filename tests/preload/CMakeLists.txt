find_package(MPI REQUIRED COMPONENTS C)
add_executable(plain_program plain_program.c)
target_link_libraries(plain_program PRIVATE MPI::MPI_C)

allfold_pytest(drop_in ALLFOLD_TEST_PROGRAMS=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}
               ALLFOLD_TEST_SANITIZED=$<BOOL:${ALLFOLD_SANITIZE}>)
