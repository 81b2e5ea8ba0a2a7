target_sources(allfold_mpi PRIVATE compressed_call.cpp policy.cpp terms.cpp vote.cpp)
