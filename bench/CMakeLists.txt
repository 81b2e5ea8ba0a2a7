add_executable(forwarding_bench forwarding.cpp)
target_link_libraries(forwarding_bench PRIVATE MPI::MPI_CXX)

add_executable(window_bench windows.cpp)
target_link_libraries(window_bench PRIVATE MPI::MPI_CXX)

add_subdirectory(gpu)
