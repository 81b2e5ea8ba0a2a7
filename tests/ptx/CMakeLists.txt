# A tool, which the sanitizers would slow down tenfold. Its own checks watch the kernels.
add_compile_options(-O2 -fno-sanitize=all)

add_library(allfold_interpreter STATIC address_space.cpp arithmetic.cpp launch.cpp parser.cpp warp.cpp warp_memory.cpp)
target_include_directories(allfold_interpreter PUBLIC . ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(allfold_interpreter PUBLIC fmt::fmt)
allfold_test(ptx_interpreter SOURCES interpreter_test.cpp USES interpreter)

if(NOT ALLFOLD_CUDA)
  return()
endif()

# The real module's objects on a stand-in driver and runtime. Both have the real names, in a folder that
# the tests search first, and are never installed.
add_library(allfold_stand_in SHARED stand_in.cpp stand_in_kernels.cpp stand_in_memory.cpp stand_in_streams.cpp)
target_link_libraries(allfold_stand_in PRIVATE allfold_interpreter CUDA::toolkit)
set_target_properties(allfold_stand_in PROPERTIES OUTPUT_NAME cuda SOVERSION 1 CXX_VISIBILITY_PRESET default
                                                  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/driver)

add_library(allfold_interpreted MODULE $<TARGET_OBJECTS:allfold_cuda_objects>)
target_link_libraries(allfold_interpreted PRIVATE allfold_stand_in ${CMAKE_DL_LIBS})
target_link_options(allfold_interpreted PRIVATE LINKER:--no-undefined)
set_target_properties(allfold_interpreted PROPERTIES OUTPUT_NAME allfold_cuda CUDA_RUNTIME_LIBRARY None LINKER_LANGUAGE CXX
                                                     LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/module)
