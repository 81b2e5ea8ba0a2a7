#pragma once

#include "core/call.hpp"
#include "memory/device/staged_payload.hpp"
#include "mpi/device/device_node.hpp"

namespace allfold::mpi {

/// What a rank's device would compute in a call. For a mover, these are the defaults.
struct DeviceWork {
  BuiltinOp op = no_op;
  Element element{Scalar::byte};
  memory::Flat form = memory::Flat::packed;
};

/// Runs a node's collectives on its GPUs, in the calls where every rank's buffers are there. A rank
/// knows only its own, so the ranks vote first.
class DeviceRoute {
 public:
  DeviceRoute(MPI_Comm comm, SharedNode& host) : comm_{comm}, host_{host} {}

  /// Whether the ranks vote in such a call. All give the same answer. Without IPC a mover gains
  /// nothing.
  static bool holds_a_vote(const Call& call) {
    return only_moves(call.kind) ? device_tuning().tries_ipc
                                 : call.send.size() >= device_tuning().threshold;
  }

  /// Collective. `staged` is null if this rank's buffers are on the host. Gives false on all ranks,
  /// with nothing touched, unless the call is done.
  bool try_perform(const Call& call, const DeviceWork& work, const memory::StagedPayload* staged);

  [[nodiscard]] const DeviceNode* node() const { return node_.get(); }

 private:
  enum class Vote : std::uint8_t { has_no_device, cannot, can, wants };

  /// The GPU that holds all of this rank's data, or -1.
  [[nodiscard]] int ordinal_for(const Call& call, const memory::StagedPayload* staged) const;
  bool wins(Vote own, Stamp stamp);

  MPI_Comm comm_;
  SharedNode& host_;
  bool is_given_up_ = false;
  std::unique_ptr<DeviceNode> node_;
};

}  // namespace allfold::mpi
