// The collectives, each in its three timings, and MPI_Reduce_local.
#include "mpi/collectives.hpp"

#include "mpi/mpich_rules.hpp"
#include "mpi/reduce_local.hpp"
#include "preload/entry.hpp"
#include "preload/requests.hpp"

namespace allfold::preload {
namespace {

using Reducing = mpi::ReductionArguments;
using Moving = mpi::MoveArguments;

/// `native` makes the program's own call.
template <class Arguments, class Native>
[[gnu::always_inline]] inline int blocking(Function function, const Arguments& arguments,
                                           MPI_Comm comm, const Native& native) {
  if (is_switched_off(function, comm, arguments))
    return passed_on(function, standing_of(function), native());
  return serve(function, comm, [&]() __attribute__((always_inline)) {
    const mpi::OwnCall own_call{native};
    return mpi::perform(arguments, {comm, {}, &own_call});
  });
}

template <class Arguments>
int deferred(Function function, const Arguments& arguments, MPI_Comm comm, Timing timing,
             MPI_Info info, MPI_Request* request, mpi::OwnCall own_call) {
  if (is_switched_off(function, comm, arguments))
    return passed_on(function, standing_of(function), own_call());
  return serve(function, comm, [&] {
    if (request == nullptr) fail(ErrorCode::invalid_argument, "the argument request is null");
    Token::Reservation token{comm};
    auto [reason, call] = mpi::defer(arguments, {comm, {}, &own_call, timing, info});
    mpi::Forwarded* forwarded = call ? call->forwarded() : nullptr;
    if (const auto native = forwarded != nullptr ? forwarded->release_request() : std::nullopt) {
      *request = *native;
    } else if (call) {
      *request = token.stand_for(function, std::move(call));
    }
    return reason;
  });
}

template <auto native>
[[gnu::always_inline]] inline int reduce_local(const void* in, void* inout, auto count,
                                               MPI_Datatype type, MPI_Op op) {
  constexpr Function function = Function::reduce_local;
  if (is_switched_off(function, MPI_COMM_NULL, PlainItems{count, type}))
    return passed_on(function, standing_of(function), native(in, inout, count, type, op));
  if (mpi::is_mpich_extension(type, op) && !memory::is_on_device(in) &&
      !memory::is_on_device(inout))
    return passed_on(function, mpi::Reason::beyond_the_standard,
                     native(in, inout, count, type, op));
  return serve(function, MPI_COMM_NULL, [&] {
    const Count items = mpi::Integer{count}.as_count();
    in == inout ? mpi::reduce_local_in_general(in, inout, items, type, op, {},
                                               mpi::mpi_accepts_alias(std::nullopt, count))
                : mpi::reduce_local(in, inout, items, type, op);
    return mpi::Reason::served;
  });
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses)
#define ALLFOLD_LIST(...) __VA_ARGS__
#define ALLFOLD_JOIN(name, suffix) ALLFOLD_JOINED(name, suffix)
#define ALLFOLD_JOINED(name, suffix) name##suffix

/// `PARAMETERS` and `NAMES` are those before the communicator, in brackets and with a last comma.
#define ALLFOLD_COLLECTIVE(Name, name, suffix, PARAMETERS, NAMES, ...)                           \
  ALLFOLD_REPLACES int MPI_##Name##suffix(ALLFOLD_LIST PARAMETERS MPI_Comm comm) {               \
    return blocking(Function::name, __VA_ARGS__, comm,                                           \
                    [=] { return PMPI_##Name##suffix(ALLFOLD_LIST NAMES comm); });               \
  }                                                                                              \
  ALLFOLD_REPLACES int MPI_I##name##suffix(ALLFOLD_LIST PARAMETERS MPI_Comm comm,                \
                                           MPI_Request* request) {                               \
    return deferred(Function::i##name, __VA_ARGS__, comm, Timing::nonblocking, MPI_INFO_NULL,    \
                    request,                                                                     \
                    [&] { return PMPI_I##name##suffix(ALLFOLD_LIST NAMES comm, request); });     \
  }                                                                                              \
  ALLFOLD_REPLACES int ALLFOLD_JOIN(ALLFOLD_PERSISTENT(MPI, Name), suffix)(                      \
      ALLFOLD_LIST PARAMETERS MPI_Comm comm, MPI_Info info, MPI_Request * request) {             \
    return deferred(Function::name##_init, __VA_ARGS__, comm, Timing::persistent, info, request, \
                    [&] {                                                                        \
                      return ALLFOLD_JOIN(ALLFOLD_PERSISTENT(PMPI, Name), suffix)(               \
                          ALLFOLD_LIST NAMES comm, info, request);                               \
                    });                                                                          \
  }

// clang-format off
#define ALLFOLD_TO_ALL(Name, name, kind, suffix, Number, count)                                       \
  ALLFOLD_COLLECTIVE(Name, name, suffix,                                                              \
      (const void* sendbuf, void* recvbuf, Number count, MPI_Datatype datatype, MPI_Op op,),          \
      (sendbuf, recvbuf, count, datatype, op,),                                                       \
      Reducing{Collective::kind, sendbuf, recvbuf, {count}, datatype, op})

#define ALLFOLD_KEPT(...) __VA_ARGS__
#define ALLFOLD_DROPPED(...)
#define ALLFOLD_EQUAL_SHARES(Name, name, suffix, Number, IF_ROOT)                                     \
  ALLFOLD_COLLECTIVE(Name, name, suffix,                                                              \
      (const void* sendbuf, Number sendcount, MPI_Datatype sendtype, void* recvbuf, Number recvcount, \
       MPI_Datatype recvtype, IF_ROOT(int root,)),                                                    \
      (sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, IF_ROOT(root,)),                   \
      Moving{Collective::name, sendbuf, {sendcount}, sendtype, recvbuf, {recvcount}, recvtype         \
             IF_ROOT(, root)})

#define ALLFOLD_GATHERV(Name, name, kind, suffix, Number, Start, IF_ROOT)                             \
  ALLFOLD_COLLECTIVE(Name, name, suffix,                                                              \
      (const void* sendbuf, Number sendcount, MPI_Datatype sendtype, void* recvbuf,                   \
       const Number recvcounts[], const Start displs[], MPI_Datatype recvtype, IF_ROOT(int root,)),   \
      (sendbuf, sendcount, sendtype, recvbuf, recvcounts, displs, recvtype, IF_ROOT(root,)),          \
      Moving{Collective::kind, sendbuf, {sendcount}, sendtype, recvbuf, {0, recvcounts, displs},      \
             recvtype IF_ROOT(, root)})

/// All that have a form with large counts. `Number` is the type of a count, and `Start` that of a
/// displacement.
#define ALLFOLD_COUNTED_COLLECTIVES(suffix, Number, Start)                                            \
  ALLFOLD_TO_ALL(Allreduce, allreduce, allreduce, suffix, Number, count)                              \
  ALLFOLD_TO_ALL(Scan, scan, scan, suffix, Number, count)                                             \
  ALLFOLD_TO_ALL(Exscan, exscan, exscan, suffix, Number, count)                                       \
  ALLFOLD_TO_ALL(Reduce_scatter_block, reduce_scatter_block, reduce_scatter, suffix, Number,          \
                 recvcount)                                                                           \
  ALLFOLD_COLLECTIVE(Reduce, reduce, suffix,                                                          \
      (const void* sendbuf, void* recvbuf, Number count, MPI_Datatype datatype, MPI_Op op, int root,), \
      (sendbuf, recvbuf, count, datatype, op, root,),                                                 \
      Reducing{Collective::reduce, sendbuf, recvbuf, {count}, datatype, op, root})                    \
  ALLFOLD_COLLECTIVE(Reduce_scatter, reduce_scatter, suffix,                                          \
      (const void* sendbuf, void* recvbuf, const Number recvcounts[], MPI_Datatype datatype,          \
       MPI_Op op,),                                                                                   \
      (sendbuf, recvbuf, recvcounts, datatype, op,),                                                  \
      Reducing{Collective::reduce_scatter, sendbuf, recvbuf, {.counts = recvcounts}, datatype, op})   \
  ALLFOLD_COLLECTIVE(Bcast, bcast, suffix,                                                            \
      (void* buffer, Number count, MPI_Datatype datatype, int root,),                                 \
      (buffer, count, datatype, root,),                                                               \
      Moving{Collective::bcast, buffer, {count}, datatype, buffer, {count}, datatype, root})          \
  ALLFOLD_EQUAL_SHARES(Gather, gather, suffix, Number, ALLFOLD_KEPT)                                  \
  ALLFOLD_EQUAL_SHARES(Scatter, scatter, suffix, Number, ALLFOLD_KEPT)                                \
  ALLFOLD_EQUAL_SHARES(Allgather, allgather, suffix, Number, ALLFOLD_DROPPED)                         \
  ALLFOLD_EQUAL_SHARES(Alltoall, alltoall, suffix, Number, ALLFOLD_DROPPED)                           \
  ALLFOLD_GATHERV(Gatherv, gatherv, gather, suffix, Number, Start, ALLFOLD_KEPT)                      \
  ALLFOLD_GATHERV(Allgatherv, allgatherv, allgather, suffix, Number, Start, ALLFOLD_DROPPED)          \
  ALLFOLD_COLLECTIVE(Scatterv, scatterv, suffix,                                                      \
      (const void* sendbuf, const Number sendcounts[], const Start displs[], MPI_Datatype sendtype,   \
       void* recvbuf, Number recvcount, MPI_Datatype recvtype, int root,),                            \
      (sendbuf, sendcounts, displs, sendtype, recvbuf, recvcount, recvtype, root,),                   \
      Moving{Collective::scatter, sendbuf, {0, sendcounts, displs}, sendtype, recvbuf, {recvcount},   \
             recvtype, root})                                                                         \
  ALLFOLD_COLLECTIVE(Alltoallv, alltoallv, suffix,                                                    \
      (const void* sendbuf, const Number sendcounts[], const Start sdispls[], MPI_Datatype sendtype,  \
       void* recvbuf, const Number recvcounts[], const Start rdispls[], MPI_Datatype recvtype,),      \
      (sendbuf, sendcounts, sdispls, sendtype, recvbuf, recvcounts, rdispls, recvtype,),              \
      Moving{Collective::alltoall, sendbuf, {0, sendcounts, sdispls}, sendtype, recvbuf,              \
             {0, recvcounts, rdispls}, recvtype})                                                     \
  ALLFOLD_REPLACES int MPI_Reduce_local##suffix(const void* inbuf, void* inoutbuf, Number count,      \
                                                MPI_Datatype datatype, MPI_Op op) {                   \
    return reduce_local<PMPI_Reduce_local##suffix>(inbuf, inoutbuf, count, datatype, op);             \
  }
// clang-format on
// NOLINTEND(bugprone-macro-parentheses)

ALLFOLD_COLLECTIVE(Barrier, barrier, , (), (), Moving{Collective::barrier})
ALLFOLD_COUNTED_COLLECTIVES(, int, int)
#ifdef ALLFOLD_HAS_LARGE_COUNTS
ALLFOLD_COUNTED_COLLECTIVES(_c, MPI_Count, MPI_Aint)
#endif

}  // namespace allfold::preload
