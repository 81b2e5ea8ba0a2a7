#pragma once

#include "allfold/options.hpp"
#include "core/call.hpp"
#include "memory/device/staged_payload.hpp"

namespace allfold::mpi {

/// `inner`, made to work on the call's buffers. Null if they are on the host and follow no stream.
inline std::unique_ptr<memory::StagedPayload> stage(memory::Payload& inner,
                                                    std::optional<Element> element,
                                                    const Call& call, int ranks,
                                                    const Options& options) {
  if (memory::device() == nullptr) return nullptr;
  const bool divides_send =
      call.kind == Collective::scatter || call.kind == Collective::reduce_scatter;
  const bool divides_receive =
      call.kind == Collective::gather || call.kind == Collective::allgather;
  const memory::StagedPayload::Sides sides{
      divides_send ? memory::residence_of(call.shares, call.send, ranks)
                   : memory::residence_of(call.send),
      divides_receive ? memory::residence_of(call.shares, call.receive, ranks)
                      : memory::residence_of(call.receive),
      options.stream, divides_send ? static_cast<std::size_t>(ranks) : 1};
  if (!sides.send.is_on_device() && !sides.receive.is_on_device() && options.stream == nullptr)
    return nullptr;
  return std::make_unique<memory::StagedPayload>(inner, element, sides);
}

/// Runs `body`, which uses the payload from start to finish. `staged` may be null.
template <class Body>
auto with_staging(memory::StagedPayload* staged, const Body& body) {
  if (staged == nullptr) return body();
  const memory::ProfiledRange range{"allfold collective"};
  staged->start();
  try {
    const auto result = body();
    staged->finish();
    return result;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::truncated) staged->finish();
    throw;
  }
}

}  // namespace allfold::mpi
