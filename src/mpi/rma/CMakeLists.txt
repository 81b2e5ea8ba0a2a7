target_sources(allfold_mpi PRIVATE checked_access.cpp courier.cpp clerk.cpp letter.cpp control.cpp epochs.cpp forwarding.cpp host_copy.cpp mailroom.cpp
                                   helper_windows.cpp native_window.cpp node_epochs.cpp peers.cpp remote.cpp remote_memory.cpp router.cpp update.cpp
                                   window_state.cpp)
