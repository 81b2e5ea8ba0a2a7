target_sources(allfold_mpi PRIVATE sharing.cpp)
