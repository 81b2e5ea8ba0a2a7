add_executable(forwarding_bench forwarding.cpp)
target_link_libraries(forwarding_bench PRIVATE MPI::MPI_CXX)

add_subdirectory(gpu)
