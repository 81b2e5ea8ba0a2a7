#include "mpi/native_call.hpp"

namespace allfold::mpi {

// NOLINTBEGIN(bugprone-macro-parentheses)
#define ALLFOLD_WIDEST_OF(function) ALLFOLD_WIDEST(function)
#define ALLFOLD_AS_IS(function) function
#define ALLFOLD_ISSUE(FORM, Name, name, ...)                                            \
  case Function::name:                                                                  \
    if (timing == Timing::blocking) return FORM(PMPI_##Name)(__VA_ARGS__);              \
    if (timing == Timing::nonblocking) return FORM(PMPI_I##name)(__VA_ARGS__, request); \
    return FORM(ALLFOLD_PERSISTENT(PMPI, Name))(__VA_ARGS__, info, request)
#define ALLFOLD_COUNTED(...) ALLFOLD_ISSUE(ALLFOLD_WIDEST_OF, __VA_ARGS__)
// NOLINTEND(bugprone-macro-parentheses)

int NativeCall::issue(Timing timing, MPI_Info info, MPI_Request* request) const {
  const NativeCount count = received.count;
  const NativeCount* counts = received.counts.data();
  const NativeStart* starts = received.starts.data();
  switch (function) {
    ALLFOLD_COUNTED(Allreduce, allreduce, send, receive, count, type, op, comm);
    ALLFOLD_COUNTED(Reduce, reduce, send, receive, count, type, op, root, comm);
    ALLFOLD_COUNTED(Reduce_scatter, reduce_scatter, send, receive, counts, type, op, comm);
    ALLFOLD_COUNTED(Reduce_scatter_block, reduce_scatter_block, send, receive, count, type, op,
                    comm);
    ALLFOLD_COUNTED(Scan, scan, send, receive, count, type, op, comm);
    ALLFOLD_COUNTED(Exscan, exscan, send, receive, count, type, op, comm);
    ALLFOLD_COUNTED(Bcast, bcast, receive, count, type, root, comm);
    ALLFOLD_COUNTED(Gather, gather, send, sent.count, type, receive, count, type, root, comm);
    ALLFOLD_COUNTED(Gatherv, gatherv, send, sent.count, type, receive, counts, starts, type, root,
                    comm);
    ALLFOLD_COUNTED(Scatter, scatter, send, sent.count, type, receive, count, type, root, comm);
    ALLFOLD_COUNTED(Scatterv, scatterv, send, sent.counts.data(), sent.starts.data(), type, receive,
                    count, type, root, comm);
    ALLFOLD_COUNTED(Allgather, allgather, send, sent.count, type, receive, count, type, comm);
    ALLFOLD_COUNTED(Allgatherv, allgatherv, send, sent.count, type, receive, counts, starts, type,
                    comm);
    ALLFOLD_COUNTED(Alltoall, alltoall, send, sent.count, type, receive, count, type, comm);
    ALLFOLD_COUNTED(Alltoallv, alltoallv, send, sent.counts.data(), sent.starts.data(), type,
                    receive, counts, starts, type, comm);
    ALLFOLD_ISSUE(ALLFOLD_AS_IS, Barrier, barrier, comm);
    default: return MPI_ERR_INTERN;
  }
}

}  // namespace allfold::mpi
