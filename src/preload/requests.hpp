#pragma once

#include <atomic>
#include <memory>

#include "core/function.hpp"
#include "mpi/nonblocking/pending_reduction.hpp"

/// The program holds MPI's own request. These are the requests that leave us work to do.
namespace allfold::preload {

inline constinit std::atomic<std::size_t> tracked_requests{0};
/// Those of them that have been started and not yet finished.
inline constinit std::atomic<std::size_t> running_requests{0};

/// Starts `reduction`, or with `info` makes it persistent, and keeps it as long as its request.
MPI_Request track(Function function, std::unique_ptr<mpi::PendingReduction> reduction,
                  const MPI_Info* info);

/// For when MPI has ended.
void forget_requests();

/// What a function does to its requests.
enum class Use : std::uint8_t { complete, inspect, start, free };

int use_tracked_requests(Use use, int count, FunctionRef<MPI_Request(int)> request_at,
                         FunctionRef<int()> native);

/// Makes the call `native`, and does our part for each of its requests. It goes by the handles
/// alone, so it serves every function of the family, in any language.
template <class RequestAt, class Native>
[[gnu::always_inline]] inline int use_requests(Use use, int count, const RequestAt& request_at,
                                               const Native& native) {
  const auto& ours = use == Use::start || use == Use::free ? tracked_requests : running_requests;
  if (ours.load(std::memory_order_relaxed) == 0) [[likely]]
    return native();
  return use_tracked_requests(use, count, RequestAt{request_at}, Native{native});
}

}  // namespace allfold::preload
