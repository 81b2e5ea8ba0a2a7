#include "mpi/checked_reduction.hpp"

#include "mpi/buffers.hpp"
#include "node/collectives.hpp"

namespace allfold::mpi {
namespace {

/// How many ranks' inputs make up a result.
int contributors(const CommunicatorState& comm, int root) {
  int ranks = comm.size();
  if (comm.is_inter()) {
    // Both groups must choose one payload, so this is the same in both.
    const int remote = comm.remote_size();
    if (root != MPI_ROOT && root != MPI_PROC_NULL) require_root(root, remote);
    ranks += remote;
  } else {
    require_root(root, ranks);
  }
  return ranks;
}

}  // namespace

CheckedReduction::CheckedReduction(const ReductionArguments& arguments,
                                   const CommunicatorState& comm, const Options& options,
                                   const node::Channel* channel)
    : reduction{arguments.type, arguments.op, options, contributors(comm, arguments.root)},
      call{arguments.kind, arguments.root} {
  const Collective kind = arguments.kind;
  Count sent;
  Count received;
  if (kind == Collective::reduce_scatter) {
    call.shares = arguments.amount.shares(comm.size(), sent);
    call.shares_vary = arguments.amount.varies();
    received = call.shares.of(comm.rank()).count;
  } else {
    sent = received = arguments.amount.count.as_count();
  }
  const bool is_root = call.root == (comm.is_inter() ? MPI_ROOT : comm.rank());
  const bool is_off_root = kind == Collective::reduce && !is_root;
  if (is_off_root || (kind == Collective::exscan && comm.rank() == 0)) received = {};
  if (comm.is_inter()) {
    if (kind == Collective::scan || kind == Collective::exscan) {
      fail(ErrorCode::invalid_communicator, "a scan cannot run on an intercommunicator");
    }
    if (is_root || call.root == MPI_PROC_NULL) sent = {};
  }

  call.in_place = arguments.send == MPI_IN_PLACE && !is_off_root && !comm.is_inter();
  call.send = {call.in_place ? arguments.receive : arguments.send, sent, &reduction.layout()};
  call.receive = {arguments.receive, received, &reduction.layout()};
  if (call.in_place) {
    require_buffer("the receive buffer", call.send);
  } else {
    require_separate("the send buffer", call.send, "the receive buffer", call.receive);
  }
  if (channel != nullptr && node::may_fold_at_once(*channel, kind, call.send.size()))
    reduction.fold_at_once();
  reduction.adapt_to(call, comm.size(), options);
}

}  // namespace allfold::mpi
