// The raw forms of the collectives. This file is included once for each class that has them.
// NOLINTBEGIN(misc-definitions-in-headers)

ALLFOLD_RESULT ALLFOLD_CLASS::allreduce(const void* send, void* receive, std::size_t count,
                                        const AnyType& type, const AnyOp& op,
                                        const Options& options) const {
  return issue("allreduce", Reducing{Collective::allreduce, send, receive, {count}, type, op},
               options);
}

ALLFOLD_RESULT ALLFOLD_CLASS::reduce(const void* send, void* receive, std::size_t count,
                                     const AnyType& type, const AnyOp& op, int root,
                                     const Options& options) const {
  return issue("reduce", Reducing{Collective::reduce, send, receive, {count}, type, op, root},
               options);
}

ALLFOLD_RESULT ALLFOLD_CLASS::reduce_scatter_block(const void* send, void* receive,
                                                   std::size_t count, const AnyType& type,
                                                   const AnyOp& op, const Options& options) const {
  return issue("reduce_scatter_block",
               Reducing{Collective::reduce_scatter, send, receive, {count}, type, op}, options);
}

ALLFOLD_RESULT ALLFOLD_CLASS::reduce_scatter(const void* send, void* receive, Counts counts,
                                             const AnyType& type, const AnyOp& op,
                                             const Options& options) const {
  return issue("reduce_scatter",
               Reducing{Collective::reduce_scatter, send, receive,
                        listed("reduce_scatter", size_, true, counts), type, op},
               options);
}

ALLFOLD_RESULT ALLFOLD_CLASS::scan(const void* send, void* receive, std::size_t count,
                                   const AnyType& type, const AnyOp& op,
                                   const Options& options) const {
  return issue("scan", Reducing{Collective::scan, send, receive, {count}, type, op}, options);
}

ALLFOLD_RESULT ALLFOLD_CLASS::exscan(const void* send, void* receive, std::size_t count,
                                     const AnyType& type, const AnyOp& op,
                                     const Options& options) const {
  return issue("exscan", Reducing{Collective::exscan, send, receive, {count}, type, op}, options);
}

ALLFOLD_RESULT ALLFOLD_CLASS::bcast(void* data, std::size_t count, const AnyType& type, int root,
                                    const Options& options) const {
  return issue("bcast", Moving{Collective::bcast, data, {count}, type, data, {count}, type, root},
               options);
}

ALLFOLD_RESULT ALLFOLD_CLASS::gather(const void* send, std::size_t send_count,
                                     const AnyType& send_type, void* receive,
                                     std::size_t receive_count, const AnyType& receive_type,
                                     int root, const Options& options) const {
  return issue("gather",
               Moving{Collective::gather,
                      send,
                      {send_count},
                      send_type,
                      receive,
                      {receive_count},
                      receive_type,
                      root},
               options);
}

ALLFOLD_RESULT ALLFOLD_CLASS::gatherv(const void* send, std::size_t send_count,
                                      const AnyType& send_type, void* receive, Counts counts,
                                      Displacements displacements, const AnyType& receive_type,
                                      int root, const Options& options) const {
  return issue("gatherv",
               Moving{Collective::gather,
                      send,
                      {send_count},
                      send_type,
                      receive,
                      listed("gatherv", size_, rank_ == root, counts, displacements),
                      receive_type,
                      root},
               options);
}

ALLFOLD_RESULT ALLFOLD_CLASS::scatter(const void* send, std::size_t send_count,
                                      const AnyType& send_type, void* receive,
                                      std::size_t receive_count, const AnyType& receive_type,
                                      int root, const Options& options) const {
  return issue("scatter",
               Moving{Collective::scatter,
                      send,
                      {send_count},
                      send_type,
                      receive,
                      {receive_count},
                      receive_type,
                      root},
               options);
}

ALLFOLD_RESULT ALLFOLD_CLASS::scatterv(const void* send, Counts counts, Displacements displacements,
                                       const AnyType& send_type, void* receive,
                                       std::size_t receive_count, const AnyType& receive_type,
                                       int root, const Options& options) const {
  return issue("scatterv",
               Moving{Collective::scatter,
                      send,
                      listed("scatterv", size_, rank_ == root, counts, displacements),
                      send_type,
                      receive,
                      {receive_count},
                      receive_type,
                      root},
               options);
}

ALLFOLD_RESULT ALLFOLD_CLASS::allgather(const void* send, std::size_t send_count,
                                        const AnyType& send_type, void* receive,
                                        std::size_t receive_count, const AnyType& receive_type,
                                        const Options& options) const {
  return issue("allgather",
               Moving{Collective::allgather,
                      send,
                      {send_count},
                      send_type,
                      receive,
                      {receive_count},
                      receive_type},
               options);
}

ALLFOLD_RESULT ALLFOLD_CLASS::allgatherv(const void* send, std::size_t send_count,
                                         const AnyType& send_type, void* receive, Counts counts,
                                         Displacements displacements, const AnyType& receive_type,
                                         const Options& options) const {
  return issue("allgatherv",
               Moving{Collective::allgather,
                      send,
                      {send_count},
                      send_type,
                      receive,
                      listed("allgatherv", size_, true, counts, displacements),
                      receive_type},
               options);
}

ALLFOLD_RESULT ALLFOLD_CLASS::alltoall(const void* send, std::size_t send_count,
                                       const AnyType& send_type, void* receive,
                                       std::size_t receive_count, const AnyType& receive_type,
                                       const Options& options) const {
  return issue("alltoall",
               Moving{Collective::alltoall,
                      send,
                      {send_count},
                      send_type,
                      receive,
                      {receive_count},
                      receive_type},
               options);
}

ALLFOLD_RESULT ALLFOLD_CLASS::alltoallv(const void* send, Counts send_counts,
                                        Displacements send_displacements, const AnyType& send_type,
                                        void* receive, Counts receive_counts,
                                        Displacements receive_displacements,
                                        const AnyType& receive_type, const Options& options) const {
  const mpi::Amount sent =
      listed("alltoallv", size_, send != MPI_IN_PLACE, send_counts, send_displacements);
  const mpi::Amount received =
      listed("alltoallv", size_, true, receive_counts, receive_displacements);
  return issue("alltoallv",
               Moving{Collective::alltoall, send, sent, send_type, receive, received, receive_type},
               options);
}

ALLFOLD_RESULT ALLFOLD_CLASS::barrier() const {
  return issue("barrier", Moving{Collective::barrier}, {});
}

// NOLINTEND(misc-definitions-in-headers)
#undef ALLFOLD_RESULT
#undef ALLFOLD_CLASS
