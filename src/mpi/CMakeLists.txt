allfold_layer(
  mpi
  SOURCES api.cpp
          arguments.cpp
          array_sum.cpp
          buffers.cpp
          checked_call.cpp
          collectives.cpp
          communicator_state.cpp
          datatype.cpp
          flat_buffer.cpp
          forwarded.cpp
          job.cpp
          launcher.cpp
          library_name.cpp
          mpich_rules.cpp
          native_call.cpp
          native_form.cpp
          operation.cpp
          owned_type.cpp
          policy.cpp
          predefined_types.cpp
          prepared_call.cpp
          progress.cpp
          reduce_local.cpp
          request.cpp
          stamp_vote.cpp
          startup.cpp
          status.cpp
          team_pool.cpp
          transport.cpp
          tuning_table.cpp
          type_contents.cpp
          type_import.cpp
          user_ops.cpp
  USES engine)
target_link_libraries(allfold_mpi${variant} PUBLIC allfold_abi_${abi})

add_subdirectory(diagnosis)
