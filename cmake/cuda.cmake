include(CheckLanguage)
if(NOT DEFINED ALLFOLD_CUDA)
  check_language(CUDA)
  string(COMPARE NOTEQUAL "${CMAKE_CUDA_COMPILER}" NOTFOUND has_nvcc)
endif()
option(ALLFOLD_CUDA "Build liballfold_cuda.so; on if there is a CUDA compiler" ${has_nvcc})

if(ALLFOLD_CUDA)
  if(NOT CMAKE_CUDA_COMPILER)
    unset(CMAKE_CUDA_COMPILER CACHE) # An earlier run may have found none.
  endif()
  # Machine code for A100 and H100, and PTX for whatever comes after either.
  set(CMAKE_CUDA_ARCHITECTURES 80 90 CACHE STRING "The GPUs to compile for")
  set(CMAKE_CUDA_STANDARD 20)
  set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
  enable_language(CUDA)
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20) # CMake 3.25.1 does not know it.
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
  find_package(CUDAToolkit REQUIRED)
endif()
