target_sources(allfold_mpi PRIVATE across_nodes.cpp executor.cpp link.cpp network.cpp
                                   short_schedule.cpp stream_slots.cpp transfers.cpp window.cpp)
