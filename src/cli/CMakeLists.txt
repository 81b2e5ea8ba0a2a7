find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

allfold_layer(
  cli
  SOURCES agreement.cpp compress.cpp field_file.cpp fold.cpp fold_moments.cpp fold_outputs.cpp fold_plan.cpp
          info.cpp input_files.cpp output.cpp progress_bar.cpp reduce.cpp run.cpp session.cpp
          terminal.cpp
  USES io kernels mpi)
set_source_files_properties(run.cpp PROPERTIES COMPILE_DEFINITIONS
                                               ALLFOLD_INSTALLED_LIBRARIES="${ALLFOLD_BIN_TO_LIB}")

add_library(allfold_bench OBJECT bench/bench.cpp bench/cases.cpp bench/codec_trial.cpp
                                 bench/collective_contest.cpp bench/field.cpp bench/in_place_contest.cpp
                                 bench/local_contest.cpp bench/results.cpp bench/timing.cpp
                                 bench/workload.cpp tune/search.cpp tune/tune.cpp)
target_link_libraries(allfold_bench PRIVATE allfold_cli nlohmann_json::nlohmann_json)
target_compile_options(allfold_bench PRIVATE $<IF:$<BOOL:${ALLFOLD_SANITIZE}>,-Og,-O1>)

# The parser has its own target so that it compiles once, without MPI's flags, for every MPI.
add_library(allfold_arguments OBJECT arguments.cpp)
target_include_directories(allfold_arguments PRIVATE ${PROJECT_BINARY_DIR}/layers/cli)
target_link_libraries(allfold_arguments PRIVATE CLI11::CLI11)
target_compile_options(allfold_arguments PRIVATE -O0)

add_executable(allfold_command main.cpp)
target_link_libraries(allfold_command PRIVATE allfold_arguments allfold_bench allfold_cli)
set_target_properties(allfold_command PROPERTIES OUTPUT_NAME allfold)
add_dependencies(allfold_command allfold_loader)

configure_file(${PROJECT_SOURCE_DIR}/python/allfold/plot.py ${PROJECT_BINARY_DIR}/bin/allfold-plot
               COPYONLY)
