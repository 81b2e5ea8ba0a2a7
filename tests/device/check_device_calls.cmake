# Kernels may call constexpr functions of the host. If one of those calls a function that the device
# lacks, nvcc says nothing and the optimiser deletes the code round it. Unoptimised, such a call shows
# as one through a null pointer, and our kernels have no other indirect call.
function(count_lost_calls source result)
  execute_process(
    COMMAND ${COMPILER} -std=c++20 --expt-relaxed-constexpr -arch=sm_90 -G -ptx ${INCLUDES} ${source}
            -o unoptimised.ptx COMMAND_ERROR_IS_FATAL ANY)
  file(STRINGS unoptimised.ptx calls REGEX "\\.callprototype")
  list(LENGTH calls count)
  set(${result} ${count} PARENT_SCOPE)
endfunction()

file(WRITE lost_call.cu "#include <bit>\n__global__ void k(unsigned long* p) { *p = std::popcount(*p); }\n")
count_lost_calls(lost_call.cu count)
if(count EQUAL 0)
  message(FATAL_ERROR "this nvcc does not show a lost call as expected, so the check is blind")
endif()

file(GLOB sources ${FOLDER}/*.cu)
list(REMOVE_ITEM sources ${FOLDER}/sort.cu) # Its kernels are all CUB's.
foreach(source ${sources})
  count_lost_calls(${source} count)
  if(count GREATER 0)
    message(FATAL_ERROR "${source} calls host code: see .callprototype in unoptimised.ptx")
  endif()
endforeach()
