target_sources(allfold_mpi PRIVATE dispatch.cpp executor.cpp link.cpp messages.cpp network.cpp
                                   short_schedule.cpp stream_slots.cpp transfers.cpp window.cpp)
