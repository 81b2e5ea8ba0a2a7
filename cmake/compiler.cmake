set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
# The CUDA module is looked for beside the libraries.
set(CMAKE_BUILD_RPATH $ORIGIN/../lib)

# Speed is the point, and these are the settings that the tests run on.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 24)
endif()
if(NOT CMAKE_CXX_FLAGS MATCHES "(^| )-O")
  add_compile_options("$<$<CONFIG:>:-O3;-DNDEBUG>")
endif()

# A fused multiply-add rounds differently, and every SIMD target must give the same bits.
set(host_options -ffp-contract=off -Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion
                 -Wno-missing-field-initializers $<$<BOOL:${ALLFOLD_WARNINGS_AS_ERRORS}>:-Werror>)
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:${host_options}>")

if(ALLFOLD_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:${sanitizers}>")
  add_link_options(-fsanitize=address,undefined)
endif()
