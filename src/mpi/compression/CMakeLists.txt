target_sources(allfold_mpi PRIVATE compressed_call.cpp policy.cpp sample.cpp terms.cpp vote.cpp)
