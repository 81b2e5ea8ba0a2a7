target_sources(allfold_mpi PRIVATE deferred_call.cpp pending_reduction.cpp request.cpp stamp_vote.cpp)
