find_package(CLI11 REQUIRED)

allfold_layer(cli SOURCES agreement.cpp fold.cpp fold_plan.cpp info.cpp input_files.cpp
                          progress_bar.cpp reduce.cpp session.cpp terminal.cpp
              USES io kernels mpi)

# The parser has its own target so that it compiles once, without MPI's flags, for every MPI.
add_library(allfold_arguments OBJECT arguments.cpp)
target_include_directories(allfold_arguments PRIVATE ${PROJECT_BINARY_DIR}/layers/cli)
target_link_libraries(allfold_arguments PRIVATE CLI11::CLI11)
target_compile_options(allfold_arguments PRIVATE -O0)

add_executable(allfold_command main.cpp)
target_link_libraries(allfold_command PRIVATE allfold_arguments allfold_cli)
set_target_properties(allfold_command PROPERTIES OUTPUT_NAME allfold)
