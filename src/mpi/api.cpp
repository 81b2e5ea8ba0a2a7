#include "allfold/allfold.hpp"
#include "core/error.hpp"
#include "mpi/array_sum.hpp"
#include "mpi/collectives.hpp"
#include "mpi/communicator_state.hpp"
#include "mpi/launcher.hpp"
#include "mpi/reduce_local.hpp"

namespace allfold {
namespace {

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

void* detail::allocate_buffer(std::size_t size) {
  void* shared = node::allocate_shared(Bytes{size});
  return shared != nullptr ? shared : operator new(size, std::align_val_t{memory::cache_line});
}

void detail::free_buffer(void* memory) noexcept {
  if (!node::free_shared(memory)) operator delete(memory, std::align_val_t{memory::cache_line});
}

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
    if (options.error_bound || options.fill) {
      fail(ErrorCode::invalid_argument, "{} cannot be used in a local reduction",
           options.error_bound ? "error_bound" : "fill");
    }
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

template <class Arguments>
[[gnu::always_inline]] inline void Communicator::issue(const char* function,
                                                       const Arguments& arguments,
                                                       const Options& options) const {
  try {
    mpi::perform(arguments, {comm_, options});
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", function, error.what());
  }
}

#define ALLFOLD_RESULT void
#define ALLFOLD_CLASS Communicator
#include "mpi/api-inl.hpp"

#define ALLFOLD_RESULT Request
#define ALLFOLD_CLASS DeferredCollectives
#include "mpi/api-inl.hpp"  // NOLINT(readability-duplicate-include)

}  // namespace allfold
