#pragma once

#include "core/call.hpp"
#include "engine/device/device_node.hpp"
#include "memory/device/staged_payload.hpp"

namespace allfold::engine {

class Team;

/// Runs a node's collectives on its GPUs, in the calls where every rank's buffers are there. A rank
/// knows only its own, so the ranks vote first.
class DeviceRoute {
 public:
  explicit DeviceRoute(Team& team) : team_{team} {}

  /// Collective. `staged` is null if this rank's buffers are on the host. Gives false on all ranks,
  /// with nothing touched, unless the call is done.
  bool try_perform(const Call& call, const Signature& signature, Form form,
                   const memory::StagedPayload* staged);

  /// Local. Gives the GPU's memory back. All ranks must do so before the team's next call.
  void reset() {
    node_ = nullptr;
    is_given_up_ = false;
  }

  [[nodiscard]] const DeviceNode* node() const { return node_.get(); }

 private:
  enum class Vote : std::uint8_t { has_no_device, cannot, can };

  /// The GPU that holds all of this rank's data, or -1.
  [[nodiscard]] int ordinal_for(const Call& call, const memory::StagedPayload* staged) const;
  bool wins(Vote own, const Call& call, Bytes size);

  Team& team_;
  bool is_given_up_ = false;
  std::unique_ptr<DeviceNode> node_;
};

}  // namespace allfold::engine
