#pragma once

#include <cstdint>

#include "node/collectives.hpp"
#include "schedule/table.hpp"

namespace allfold::engine {

/// Who does a call's work: Allfold, or for this reason the underlying MPI.
enum class Reason : std::uint8_t {
  served,
  young_communicator,
  intercommunicator,
  no_resources,
  switched_off,
  nonblocking,
  mpi_is_faster,
  beyond_the_standard,
  unknown_window,
  not_started,
  profiled,
  other_job,
  cuda_aware_mpi,
};

/// The wire form of a call's data.
enum class Form : std::uint8_t {
  bytes,
  elements,
  items,    ///< Packed, for a user's op or a struct of several kinds of element.
  filled,   ///< Floats, of which one value marks missing data.
  widened,  ///< 16-bit floats as float32.
  reproducible,
  reproducible_at_once,  ///< The same bits, where one rank sees all operands.
};

enum class Path : std::uint8_t {
  local,     ///< No other rank is needed.
  node,      ///< Through shared memory.
  messages,  ///< By a schedule, which may have steps within nodes.
};

/// How a call is done. Unless it is served, only `form` counts.
struct Route {
  Reason reason = Reason::served;
  Form form = Form::bytes;
  Path path = Path::local;
  node::Algorithm node_algorithm{};
  schedule::Choice choice;

  /// Whether the call has no data, so that the ranks make one on a single byte to meet.
  bool is_token = false;
  /// Whether the ranks first vote on doing it all on their GPUs.
  bool asks_devices = false;
  /// Whether the data travels compressed. `path` is then for when a poll speaks against that.
  bool compresses = false;
  /// Whether the ranks first tell each other about their sizes, types and samples.
  bool polls = false;

  [[nodiscard]] bool is_served() const { return reason == Reason::served; }
  [[nodiscard]] bool needs_link() const { return path == Path::messages || compresses; }
};

}  // namespace allfold::engine
