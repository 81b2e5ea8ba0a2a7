find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

# Test code gains nothing from optimisation, and builds three times faster without it.
add_compile_options(-O0)

add_subdirectory(support)

# allfold_test(NAME SOURCES ... USES ...) adds a test program that needs no MPI.
function(allfold_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "SOURCES;USES")
  add_executable(${name}_test ${test_SOURCES})
  list(TRANSFORM test_USES PREPEND allfold_)
  target_link_libraries(${name}_test PRIVATE ${test_USES} allfold_support GTest::gtest_main)
  add_test(NAME ${name} COMMAND ${name}_test --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES LABELS unit ENVIRONMENT RC_PARAMS=seed=1 TIMEOUT 300)
endfunction()

add_subdirectory(core)
