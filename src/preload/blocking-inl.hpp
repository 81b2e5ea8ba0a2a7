// The blocking functions. This file is included once for `int` counts and once for large ones.
// NOLINTBEGIN(misc-definitions-in-headers)

ALLFOLD_REPLACES int ALLFOLD_FORM(MPI_Allreduce)(const void* sendbuf, void* recvbuf,
                                                 ALLFOLD_COUNT count, MPI_Datatype datatype,
                                                 MPI_Op op, MPI_Comm comm) {
  return collective(Function::allreduce, comm,
                    Reducing{Collective::allreduce, sendbuf, recvbuf, {count}, datatype, op},
                    [&](const void* in, void* out) {
                      return ALLFOLD_FORM(PMPI_Allreduce)(in, out, count, datatype, op, comm);
                    });
}

ALLFOLD_REPLACES int ALLFOLD_FORM(MPI_Reduce)(const void* sendbuf, void* recvbuf,
                                              ALLFOLD_COUNT count, MPI_Datatype datatype, MPI_Op op,
                                              int root, MPI_Comm comm) {
  return collective(Function::reduce, comm,
                    Reducing{Collective::reduce, sendbuf, recvbuf, {count}, datatype, op, root},
                    [&](const void* in, void* out) {
                      return ALLFOLD_FORM(PMPI_Reduce)(in, out, count, datatype, op, root, comm);
                    });
}

ALLFOLD_REPLACES int ALLFOLD_FORM(MPI_Reduce_scatter_block)(const void* sendbuf, void* recvbuf,
                                                            ALLFOLD_COUNT recvcount,
                                                            MPI_Datatype datatype, MPI_Op op,
                                                            MPI_Comm comm) {
  return collective(
      Function::reduce_scatter_block, comm,
      Reducing{Collective::reduce_scatter, sendbuf, recvbuf, {recvcount}, datatype, op},
      [&](const void* in, void* out) {
        return ALLFOLD_FORM(PMPI_Reduce_scatter_block)(in, out, recvcount, datatype, op, comm);
      });
}

ALLFOLD_REPLACES int ALLFOLD_FORM(MPI_Reduce_scatter)(const void* sendbuf, void* recvbuf,
                                                      const ALLFOLD_COUNT recvcounts[],
                                                      MPI_Datatype datatype, MPI_Op op,
                                                      MPI_Comm comm) {
  return collective(
      Function::reduce_scatter, comm,
      Reducing{Collective::reduce_scatter, sendbuf, recvbuf, {.counts = recvcounts}, datatype, op},
      [&](const void* in, void* out) {
        return ALLFOLD_FORM(PMPI_Reduce_scatter)(in, out, recvcounts, datatype, op, comm);
      });
}

ALLFOLD_REPLACES int ALLFOLD_FORM(MPI_Scan)(const void* sendbuf, void* recvbuf, ALLFOLD_COUNT count,
                                            MPI_Datatype datatype, MPI_Op op, MPI_Comm comm) {
  return collective(Function::scan, comm,
                    Reducing{Collective::scan, sendbuf, recvbuf, {count}, datatype, op},
                    [&](const void* in, void* out) {
                      return ALLFOLD_FORM(PMPI_Scan)(in, out, count, datatype, op, comm);
                    });
}

ALLFOLD_REPLACES int ALLFOLD_FORM(MPI_Exscan)(const void* sendbuf, void* recvbuf,
                                              ALLFOLD_COUNT count, MPI_Datatype datatype, MPI_Op op,
                                              MPI_Comm comm) {
  return collective(Function::exscan, comm,
                    Reducing{Collective::exscan, sendbuf, recvbuf, {count}, datatype, op},
                    [&](const void* in, void* out) {
                      return ALLFOLD_FORM(PMPI_Exscan)(in, out, count, datatype, op, comm);
                    });
}

ALLFOLD_REPLACES int ALLFOLD_FORM(MPI_Bcast)(void* buffer, ALLFOLD_COUNT count,
                                             MPI_Datatype datatype, int root, MPI_Comm comm) {
  return collective(
      Function::bcast, comm,
      Moving{Collective::bcast, buffer, {count}, datatype, buffer, {count}, datatype, root},
      [&](const void* /*in*/, void* out) {
        return ALLFOLD_FORM(PMPI_Bcast)(out, count, datatype, root, comm);
      });
}

ALLFOLD_REPLACES int ALLFOLD_FORM(MPI_Gather)(const void* sendbuf, ALLFOLD_COUNT sendcount,
                                              MPI_Datatype sendtype, void* recvbuf,
                                              ALLFOLD_COUNT recvcount, MPI_Datatype recvtype,
                                              int root, MPI_Comm comm) {
  return collective(
      Function::gather, comm,
      Moving{
          Collective::gather, sendbuf, {sendcount}, sendtype, recvbuf, {recvcount}, recvtype, root},
      [&](const void* in, void* out) {
        return ALLFOLD_FORM(PMPI_Gather)(in, sendcount, sendtype, out, recvcount, recvtype, root,
                                         comm);
      });
}

ALLFOLD_REPLACES int ALLFOLD_FORM(MPI_Gatherv)(const void* sendbuf, ALLFOLD_COUNT sendcount,
                                               MPI_Datatype sendtype, void* recvbuf,
                                               const ALLFOLD_COUNT recvcounts[],
                                               const ALLFOLD_DISPLACEMENT displs[],
                                               MPI_Datatype recvtype, int root, MPI_Comm comm) {
  return collective(Function::gatherv, comm,
                    Moving{Collective::gather,
                           sendbuf,
                           {sendcount},
                           sendtype,
                           recvbuf,
                           {0, recvcounts, displs},
                           recvtype,
                           root},
                    [&](const void* in, void* out) {
                      return ALLFOLD_FORM(PMPI_Gatherv)(in, sendcount, sendtype, out, recvcounts,
                                                        displs, recvtype, root, comm);
                    });
}

ALLFOLD_REPLACES int ALLFOLD_FORM(MPI_Scatter)(const void* sendbuf, ALLFOLD_COUNT sendcount,
                                               MPI_Datatype sendtype, void* recvbuf,
                                               ALLFOLD_COUNT recvcount, MPI_Datatype recvtype,
                                               int root, MPI_Comm comm) {
  return collective(Function::scatter, comm,
                    Moving{Collective::scatter,
                           sendbuf,
                           {sendcount},
                           sendtype,
                           recvbuf,
                           {recvcount},
                           recvtype,
                           root},
                    [&](const void* in, void* out) {
                      return ALLFOLD_FORM(PMPI_Scatter)(in, sendcount, sendtype, out, recvcount,
                                                        recvtype, root, comm);
                    });
}

ALLFOLD_REPLACES int ALLFOLD_FORM(MPI_Scatterv)(const void* sendbuf,
                                                const ALLFOLD_COUNT sendcounts[],
                                                const ALLFOLD_DISPLACEMENT displs[],
                                                MPI_Datatype sendtype, void* recvbuf,
                                                ALLFOLD_COUNT recvcount, MPI_Datatype recvtype,
                                                int root, MPI_Comm comm) {
  return collective(Function::scatterv, comm,
                    Moving{Collective::scatter,
                           sendbuf,
                           {0, sendcounts, displs},
                           sendtype,
                           recvbuf,
                           {recvcount},
                           recvtype,
                           root},
                    [&](const void* in, void* out) {
                      return ALLFOLD_FORM(PMPI_Scatterv)(in, sendcounts, displs, sendtype, out,
                                                         recvcount, recvtype, root, comm);
                    });
}

ALLFOLD_REPLACES int ALLFOLD_FORM(MPI_Allgather)(const void* sendbuf, ALLFOLD_COUNT sendcount,
                                                 MPI_Datatype sendtype, void* recvbuf,
                                                 ALLFOLD_COUNT recvcount, MPI_Datatype recvtype,
                                                 MPI_Comm comm) {
  return collective(
      Function::allgather, comm,
      Moving{Collective::allgather, sendbuf, {sendcount}, sendtype, recvbuf, {recvcount}, recvtype},
      [&](const void* in, void* out) {
        return ALLFOLD_FORM(PMPI_Allgather)(in, sendcount, sendtype, out, recvcount, recvtype,
                                            comm);
      });
}

ALLFOLD_REPLACES int ALLFOLD_FORM(MPI_Allgatherv)(const void* sendbuf, ALLFOLD_COUNT sendcount,
                                                  MPI_Datatype sendtype, void* recvbuf,
                                                  const ALLFOLD_COUNT recvcounts[],
                                                  const ALLFOLD_DISPLACEMENT displs[],
                                                  MPI_Datatype recvtype, MPI_Comm comm) {
  return collective(Function::allgatherv, comm,
                    Moving{Collective::allgather,
                           sendbuf,
                           {sendcount},
                           sendtype,
                           recvbuf,
                           {0, recvcounts, displs},
                           recvtype},
                    [&](const void* in, void* out) {
                      return ALLFOLD_FORM(PMPI_Allgatherv)(in, sendcount, sendtype, out, recvcounts,
                                                           displs, recvtype, comm);
                    });
}

ALLFOLD_REPLACES int ALLFOLD_FORM(MPI_Reduce_local)(const void* inbuf, void* inoutbuf,
                                                    ALLFOLD_COUNT count, MPI_Datatype datatype,
                                                    MPI_Op op) {
  if (is_switched_off(Function::reduce_local, MPI_COMM_NULL, PlainItems{count, datatype})) {
    return passed_on(Function::reduce_local, standing_of(Function::reduce_local),
                     ALLFOLD_FORM(PMPI_Reduce_local)(inbuf, inoutbuf, count, datatype, op));
  }
  if (mpi::is_mpich_extension(datatype, op) && !memory::is_on_device(inbuf) &&
      !memory::is_on_device(inoutbuf)) {
    return passed_on(Function::reduce_local, mpi::Route::beyond_the_standard,
                     ALLFOLD_FORM(PMPI_Reduce_local)(inbuf, inoutbuf, count, datatype, op));
  }
  return serve(Function::reduce_local, MPI_COMM_NULL, [&] {
    const Count items = mpi::Integer{count}.as_count();
    inbuf == inoutbuf ? mpi::reduce_local_in_general(inbuf, inoutbuf, items, datatype, op, {},
                                                     mpi::mpi_accepts_alias(std::nullopt, count))
                      : mpi::reduce_local(inbuf, inoutbuf, items, datatype, op);
    return mpi::Route::served;
  });
}

// NOLINTEND(misc-definitions-in-headers)
#undef ALLFOLD_FORM
#undef ALLFOLD_COUNT
#undef ALLFOLD_DISPLACEMENT
