allfold_layer(
  mpi
  SOURCES agreement.cpp
          api.cpp
          array_sum.cpp
          arguments.cpp
          buffers.cpp
          checked_move.cpp
          checked_reduction.cpp
          collectives.cpp
          communicator_state.cpp
          datatype.cpp
          forwarded_move.cpp
          job.cpp
          launcher.cpp
          library_name.cpp
          mpich_rules.cpp
          native_form.cpp
          native_reduction.cpp
          operation.cpp
          owned_type.cpp
          pass_through.cpp
          predefined_types.cpp
          progress.cpp
          reduce_local.cpp
          reduction.cpp
          shared_node.cpp
          stamping.cpp
          status.cpp
          topology.cpp
          type_contents.cpp
          type_import.cpp
          user_ops.cpp
          window_api.cpp
  USES core kernels codec memory schedule node)
target_link_libraries(allfold_mpi PUBLIC MPI::MPI_CXX)
target_compile_definitions(allfold_mpi PUBLIC ${ALLFOLD_MPI_FEATURES})
add_subdirectory(compression)
add_subdirectory(device)
add_subdirectory(diagnosis)
add_subdirectory(network)
add_subdirectory(nonblocking)
add_subdirectory(rma)
add_subdirectory(tuning)
