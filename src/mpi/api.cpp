#include "allfold/allfold.hpp"
#include "mpi/collectives.hpp"
#include "mpi/communicator_state.hpp"
#include "mpi/reduce_local.hpp"

namespace allfold {
namespace {

/// Puts the function's name before the message of any error.
template <class Call>
void named(const char* function, const Call& call) {
  try {
    call();
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", function, error.what());
  }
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

void reduce_local(const void* in, void* inout, std::size_t count, const AnyType& type,
                  const AnyOp& op) {
  named("reduce_local", [&] { mpi::reduce_local(in, inout, Count{count}, type, op); });
}

Communicator::Communicator(MPI_Comm comm) : comm_{comm} {
  const mpi::CommunicatorState& state = mpi::CommunicatorState::of(comm);
  if (state.is_inter()) {
    fail(ErrorCode::invalid_communicator, "Communicator: an intercommunicator is not supported");
  }
  rank_ = state.rank();
  size_ = state.size();
}

void Communicator::allreduce(const void* send, void* receive, std::size_t count,
                             const AnyType& type, const AnyOp& op) const {
  named("allreduce",
        [&] { mpi::allreduce(send, receive, Count{count}, type, op, comm_, mpi::SetUp::at_once); });
}

}  // namespace allfold
