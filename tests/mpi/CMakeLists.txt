# The reference works byte by byte, so it is optimised, and left out of the sanitizers.
add_library(allfold_modelled STATIC modelled_calls.cpp modelled_data.cpp)
target_link_libraries(allfold_modelled PUBLIC allfold_rma allfold_support)
target_compile_options(allfold_modelled PRIVATE -O2 -fno-sanitize=all)

add_executable(mpi_test main.cpp api_test.cpp collectives_test.cpp compression_test.cpp features_test.cpp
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
set(any_thread OMPI_MPI_THREAD_LEVEL=3 MPIR_CVAR_DEFAULT_THREAD_LEVEL=MPI_THREAD_MULTIPLE)
allfold_mpi_test(features_2_ranks mpi_test 2 FILTER Features.Every* ENVIRONMENT ${any_thread})
allfold_mpi_test(features_3_ranks_by_2_1 mpi_test 3 FILTER Features.Every* ENVIRONMENT ${any_thread}
                 ALLFOLD_PRETEND_NODES=2,1)
allfold_mpi_test(small_count_limit mpi_test 2 FILTER Collectives.*ThatTheMpi* ENVIRONMENT
                 ALLFOLD_COUNT_LIMIT=1000)
allfold_mpi_test(large_counts mpi_test 2 FILTER LargeCounts.*)

# allfold_network_test(RANKS PRETEND_NODES FILTER)
function(allfold_network_test ranks nodes filter)
  string(REPLACE "," "_" name network_${ranks}_ranks_by_${nodes})
  allfold_mpi_test(${name} mpi_test ${ranks} FILTER ${filter} ENVIRONMENT
                   ALLFOLD_PRETEND_NODES=${nodes})
endfunction()
allfold_network_test(2 1 Network.*:Collectives.*:Features.*:Mismatch.*)
allfold_network_test(3 1 Network.EveryAlgorithm*:Network.ABcast*:Network.*Scatterv*:Sums.*:Mismatch.*)
allfold_network_test(3 2,1 Network.*:Sums.*:Mismatch.*-*Scatterv*)
allfold_network_test(4 1 Features.Plain*)
allfold_network_test(6 1,3,2 Network.EveryAlgorithm*)
