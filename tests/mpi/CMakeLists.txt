# The reference works byte by byte, so it is optimised, and left out of the sanitizers.
add_library(allfold_modelled STATIC modelled_calls.cpp modelled_data.cpp)
target_link_libraries(allfold_modelled PUBLIC allfold_mpi allfold_support)
target_compile_options(allfold_modelled PRIVATE -O2 -fno-sanitize=all)

add_executable(mpi_test main.cpp api_test.cpp collectives_test.cpp compression_test.cpp
                        large_count_test.cpp mismatch_test.cpp network_test.cpp nonblocking_test.cpp sums_test.cpp
                        type_import_test.cpp typed_api_test.cpp)
target_link_libraries(mpi_test PRIVATE allfold_modelled)

allfold_mpi_test(mpi_1_rank mpi_test 1 FILTER -LargeCounts.*:Mismatch.*:Network.*:*.LongMessagesTake*)
foreach(ranks 2 3 4 5)
  set(left_out TypeImport.*:LargeCounts.*:Network.*)
  if(ranks GREATER 3)
    string(APPEND left_out :Mismatch.*:Compression.Long*:Compression.Threads*:Compression.Ranks*:Compression.ABound*)
  endif()
  allfold_mpi_test(mpi_${ranks}_ranks mpi_test ${ranks} FILTER -${left_out})
endforeach()
allfold_mpi_test(large_counts mpi_test 2 FILTER LargeCounts.*)

# allfold_network_test(RANKS PRETEND_NODES FILTER)
function(allfold_network_test ranks nodes filter)
  string(REPLACE "," "_" name network_${ranks}_ranks_by_${nodes})
  allfold_mpi_test(${name} mpi_test ${ranks} FILTER ${filter} ENVIRONMENT
                   ALLFOLD_PRETEND_NODES=${nodes})
endfunction()
allfold_network_test(2 1 Network.*:Collectives.*:Mismatch.*)
allfold_network_test(3 1 Network.EveryAlgorithm*:Network.ABcast*:Network.*Scatterv*:Sums.*:Mismatch.*)
allfold_network_test(3 2,1 Network.*:Sums.*:Mismatch.*-*Scatterv*)
allfold_network_test(6 1,3,2 Network.EveryAlgorithm*)
