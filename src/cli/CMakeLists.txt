find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

allfold_layer(
  cli
  SOURCES compress.cpp field_file.cpp fold.cpp fold_moments.cpp fold_outputs.cpp fold_plan.cpp info.cpp
          input_files.cpp mpi_choice.cpp output.cpp progress_bar.cpp reduce.cpp run.cpp terminal.cpp
  USES abi io kernels)
if(ALLFOLD_MPI)
  list(GET MPI_CXX_LIBRARIES 0 library)
  cmake_path(GET library PARENT_PATH mpi_folder)
endif()
set_source_files_properties(
  mpi_choice.cpp PROPERTIES COMPILE_DEFINITIONS
  "ALLFOLD_INSTALLED_LIBRARIES=\"${ALLFOLD_BIN_TO_LIB}\";ALLFOLD_MPI_FOLDER=\"${mpi_folder}\"")

# The parser gains nothing from optimisation, and is slow to compile with it.
add_library(allfold_arguments OBJECT arguments.cpp)
target_include_directories(allfold_arguments PRIVATE ${PROJECT_BINARY_DIR}/layers/cli)
target_link_libraries(allfold_arguments PRIVATE CLI11::CLI11)
target_compile_options(allfold_arguments PRIVATE -O0)

add_executable(allfold_command main.cpp)
target_link_libraries(allfold_command PRIVATE allfold_arguments allfold_cli)
set_target_properties(allfold_command PROPERTIES OUTPUT_NAME allfold)

configure_file(${PROJECT_SOURCE_DIR}/python/allfold/plot.py ${PROJECT_BINARY_DIR}/bin/allfold-plot
               COPYONLY)
