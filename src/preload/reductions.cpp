#include "mpi/collectives.hpp"
#include "mpi/reduce_local.hpp"
#include "preload/entry.hpp"

namespace allfold::preload {

ALLFOLD_REPLACES int MPI_Allreduce(const void* sendbuf, void* recvbuf, int count,
                                   MPI_Datatype datatype, MPI_Op op, MPI_Comm comm) {
  return serve(Function::allreduce, comm, [&] {
    return mpi::allreduce(sendbuf, recvbuf, checked_count(count), datatype, op, comm,
                          mpi::SetUp::when_it_pays);
  });
}

ALLFOLD_REPLACES int MPI_Reduce_local(const void* inbuf, void* inoutbuf, int count,
                                      MPI_Datatype datatype, MPI_Op op) {
  return serve(Function::reduce_local, MPI_COMM_NULL, [&] {
    mpi::reduce_local(inbuf, inoutbuf, checked_count(count), datatype, op);
    return mpi::Route::served;
  });
}

}  // namespace allfold::preload
