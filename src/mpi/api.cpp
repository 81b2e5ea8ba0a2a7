#include "allfold/allfold.hpp"
#include "core/error.hpp"
#include "mpi/array_sum.hpp"
#include "mpi/collectives.hpp"
#include "mpi/communicator_state.hpp"
#include "mpi/compression/terms.hpp"
#include "mpi/launcher.hpp"
#include "mpi/reduce_local.hpp"

namespace allfold {
namespace {

template <class Arguments>
void perform(const char* function, MPI_Comm comm, const Options& options,
             const Arguments& arguments) {
  named(function, [&] { mpi::perform(arguments, {comm, options}); });
}

using Reducing = mpi::ReductionArguments;
using Moving = mpi::MoveArguments;

mpi::Amount listed(const char* function, std::size_t ranks, bool is_significant,
                   Communicator::Counts counts, Communicator::Displacements displacements = {}) {
  if (is_significant) detail::require_length(function, "counts", counts.size(), ranks);
  if (displacements.empty()) return {.counts = counts.data()};
  if (is_significant)
    detail::require_length(function, "displacements", displacements.size(), ranks);
  return {0, counts.data(), displacements.data()};
}

}  // namespace

void detail::require_length(const char* function, const char* name, std::size_t length,
                            std::size_t block, std::size_t blocks) {
  const Count expected = Count{block}.times(blocks);
  if (Count{length} != expected) {
    fail(ErrorCode::invalid_count, "{}: {} has {} items, but must have {}", function, name, length,
         expected.value());
  }
}

// A short call takes a few nanoseconds, which is as long as it would take to make and check
// options.
[[gnu::flatten]] void reduce_local(const void* in, void* inout, std::size_t count,
                                   const AnyType& type, const AnyOp& op) {
  named("reduce_local", [&] { mpi::reduce_local(in, inout, Count{count}, type, op); });
}

void reduce_local(const void* in, void* inout, std::size_t count, const AnyType& type,
                  const AnyOp& op, const Options& options) {
  named("reduce_local", [&] {
    mpi::compression::require_no_tolerance(options, "a local reduction");
    mpi::reduce_local_in_general(in, inout, Count{count}, type, op, options);
  });
}

Communicator::Communicator(MPI_Comm comm) : comm_{comm} {
  const mpi::CommunicatorState& state = mpi::CommunicatorState::verified(comm);
  if (state.is_inter()) {
    fail(ErrorCode::invalid_communicator, "Communicator: an intercommunicator is not supported");
  }
  rank_ = state.rank();
  size_ = state.size();
  if (size_ == 1 && comm != MPI_COMM_SELF) mpi::require_launched_ranks();
}

void detail::require_blocks(const char* function, const char* name, std::size_t length,
                            std::span<const std::size_t> counts, std::size_t ranks) {
  detail::require_length(function, "counts", counts.size(), ranks);
  Count total;
  for (const std::size_t count : counts) total += Count{count};
  detail::require_length(function, name, length, total.value());
}

void Communicator::allreduce(const void* send, void* receive, std::size_t count,
                             const AnyType& type, const AnyOp& op, const Options& options) const {
  perform("allreduce", comm_, options,
          Reducing{Collective::allreduce, send, receive, {count}, type, op});
}

void Communicator::reduce(const void* send, void* receive, std::size_t count, const AnyType& type,
                          const AnyOp& op, int root, const Options& options) const {
  perform("reduce", comm_, options,
          Reducing{Collective::reduce, send, receive, {count}, type, op, root});
}

void Communicator::reduce_scatter_block(const void* send, void* receive, std::size_t count,
                                        const AnyType& type, const AnyOp& op,
                                        const Options& options) const {
  perform("reduce_scatter_block", comm_, options,
          Reducing{Collective::reduce_scatter, send, receive, {count}, type, op});
}

void Communicator::reduce_scatter(const void* send, void* receive, Counts counts,
                                  const AnyType& type, const AnyOp& op,
                                  const Options& options) const {
  perform("reduce_scatter", comm_, options,
          Reducing{Collective::reduce_scatter, send, receive,
                   listed("reduce_scatter", size_, true, counts), type, op});
}

void Communicator::scan(const void* send, void* receive, std::size_t count, const AnyType& type,
                        const AnyOp& op, const Options& options) const {
  perform("scan", comm_, options, Reducing{Collective::scan, send, receive, {count}, type, op});
}

void Communicator::exscan(const void* send, void* receive, std::size_t count, const AnyType& type,
                          const AnyOp& op, const Options& options) const {
  perform("exscan", comm_, options, Reducing{Collective::exscan, send, receive, {count}, type, op});
}

float Communicator::sum_of(std::span<const float> part) const {
  float total = 0;
  named("sum_of", [&] { total = mpi::sum_of(part, comm_); });
  return total;
}

double Communicator::sum_of(std::span<const double> part) const {
  double total = 0;
  named("sum_of", [&] { total = mpi::sum_of(part, comm_); });
  return total;
}

void Communicator::bcast(void* data, std::size_t count, const AnyType& type, int root,
                         const Options& options) const {
  perform("bcast", comm_, options,
          Moving{Collective::bcast, data, {count}, type, data, {count}, type, root});
}

void Communicator::gather(const void* send, std::size_t send_count, const AnyType& send_type,
                          void* receive, std::size_t receive_count, const AnyType& receive_type,
                          int root, const Options& options) const {
  perform("gather", comm_, options,
          Moving{Collective::gather,
                 send,
                 {send_count},
                 send_type,
                 receive,
                 {receive_count},
                 receive_type,
                 root});
}

void Communicator::gatherv(const void* send, std::size_t send_count, const AnyType& send_type,
                           void* receive, Counts counts, Displacements displacements,
                           const AnyType& receive_type, int root, const Options& options) const {
  perform("gatherv", comm_, options,
          Moving{Collective::gather,
                 send,
                 {send_count},
                 send_type,
                 receive,
                 listed("gatherv", size_, rank_ == root, counts, displacements),
                 receive_type,
                 root});
}

void Communicator::scatter(const void* send, std::size_t send_count, const AnyType& send_type,
                           void* receive, std::size_t receive_count, const AnyType& receive_type,
                           int root, const Options& options) const {
  perform("scatter", comm_, options,
          Moving{Collective::scatter,
                 send,
                 {send_count},
                 send_type,
                 receive,
                 {receive_count},
                 receive_type,
                 root});
}

void Communicator::scatterv(const void* send, Counts counts, Displacements displacements,
                            const AnyType& send_type, void* receive, std::size_t receive_count,
                            const AnyType& receive_type, int root, const Options& options) const {
  perform("scatterv", comm_, options,
          Moving{Collective::scatter,
                 send,
                 listed("scatterv", size_, rank_ == root, counts, displacements),
                 send_type,
                 receive,
                 {receive_count},
                 receive_type,
                 root});
}

void Communicator::allgather(const void* send, std::size_t send_count, const AnyType& send_type,
                             void* receive, std::size_t receive_count, const AnyType& receive_type,
                             const Options& options) const {
  perform("allgather", comm_, options,
          Moving{Collective::allgather,
                 send,
                 {send_count},
                 send_type,
                 receive,
                 {receive_count},
                 receive_type});
}

void Communicator::allgatherv(const void* send, std::size_t send_count, const AnyType& send_type,
                              void* receive, Counts counts, Displacements displacements,
                              const AnyType& receive_type, const Options& options) const {
  perform("allgatherv", comm_, options,
          Moving{Collective::allgather,
                 send,
                 {send_count},
                 send_type,
                 receive,
                 listed("allgatherv", size_, true, counts, displacements),
                 receive_type});
}

}  // namespace allfold
