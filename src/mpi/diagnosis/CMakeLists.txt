target_sources(allfold_mpi${variant} PRIVATE comparison.cpp diagnosis.cpp roster.cpp settings_vote.cpp
                                   statement.cpp watch.cpp)
