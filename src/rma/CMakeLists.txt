allfold_layer(rma SOURCES api.cpp checked_accumulate.cpp commons.cpp control.cpp epoch_batches.cpp
              epochs.cpp helper_windows.cpp host_copy.cpp inbox_reader.cpp inbox_writer.cpp
              native_accumulate.cpp native_window.cpp node_epochs.cpp peers.cpp remote_combiner.cpp
              remote_memory.cpp router.cpp update.cpp update_record.cpp window_state.cpp USES mpi${variant})
