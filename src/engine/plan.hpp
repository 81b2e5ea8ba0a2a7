#pragma once

#include <memory>

#include "core/settings.hpp"
#include "engine/route.hpp"
#include "engine/signature.hpp"
#include "schedule/tuning.hpp"

/// Every decision about a collective. The functions here are pure, and all ranks give them equal
/// arguments, so no rank decides alone.
namespace allfold::engine {

struct DeviceTuning {
  /// Below this size, the launches of the device's channel cost more than arithmetic on the host.
  Bytes threshold{256 << 10};
  std::size_t ipc_ring = 64 << 20;
  std::size_t pinned_ring = 4 << 20;
  bool tries_ipc = settings().cuda_ipc;
};

/// What a team has been told. It is the same on all ranks.
struct TeamOptions {
  schedule::Override wish = schedule::Override::named(settings().algorithm);
  std::shared_ptr<const schedule::Tuning> tuning;
  bool compresses_always = settings().compress_always;
  DeviceTuning devices;
  bool is_special = false;  ///< Whether these are not what the settings say.
};

enum class LinkState : std::uint8_t { unopened, open, refused };

/// What a team is. Before it is set up, only the first two count.
struct Facts {
  int ranks;
  Reason lack = Reason::served;  ///< Why there is no team, if there is none.
  const TeamOptions* options = nullptr;
  const schedule::NodeMap* map = nullptr;
  /// Among the ranks of this node. It is null on all ranks or on none.
  const node::Channel* channel = nullptr;
  LinkState link = LinkState::unopened;
  bool is_thread_safe = false;
  bool moves_device_memory = false;  ///< Whether the MPI does so itself, on a rank that has a GPU.
};

/// The drop-in leaves shorter messages uncompressed: they gain too little.
inline constexpr Bytes compression_threshold{256 << 10};
/// From here on, a poll with samples takes a negligible part of a call's time.
inline constexpr Bytes least_sampled_size{2 << 20};

/// Throws if the library is given a bound that this team cannot keep.
Route plan(const Facts& team, const Signature& given);

/// The call on one byte that stands in for one without data.
Signature token_for(const Signature& call);

/// What all ranks know about the data of a compressed call: from its signature, or from a poll.
struct Census {
  bool ranks_agree = true;
  Scalar scalar;  ///< As `scalar_in`, for the data of all ranks.
  Bytes whole;
  bool has_threads = false;  ///< On any rank.
  bool shrinks = true;
};

/// For a route that compresses. Nothing if the data is better sent as it is.
std::optional<schedule::Choice> plan_streams(const Facts& team, const Signature& call,
                                             const Census& census);

}  // namespace allfold::engine
