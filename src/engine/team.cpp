#include "engine/team.hpp"

#include <unistd.h>

#include <algorithm>

#include "engine/agreement.hpp"
#include "engine/topology.hpp"
#include "schedule/compressed.hpp"

namespace allfold::engine {

std::unique_ptr<Team> Team::connect(const Startup& startup) {
  const std::vector<int> nodes = find_nodes(startup);
  std::unique_ptr<Team> team;
  allocate_everywhere(startup, [&] { team = std::make_unique<Team>(startup, nodes); });

  static constinit std::atomic<std::uint64_t> teams_made{0};
  std::array<std::int64_t, 3> shared{
      static_cast<std::int64_t>(mix(mix(startup.host(), getpid()), ++teams_made) >> 2) + 1,
      startup.is_thread_safe() ? 1 : 0, startup.moves_device_memory() ? -1 : 0};
  startup.keep_lowest(shared);
  team->id_ = shared[0];
  team->is_thread_safe_ = shared[1] != 0;
  team->moves_device_memory_ = shared[2] != 0;

  if (team->map_.nodes() < team->ranks()) team->node_ = SharedNode::connect(startup, nodes, *team);
  if (node::Channel* channel = team->channel()) team->backlog_.show_on(*channel);
  // A nonblocking call could not open it.
  if (team->map_.nodes() > 1) team->open_link(startup, Client::drop_in);
  return team;
}

Team::Team(const Startup& startup, std::vector<int> nodes)
    : rank_{startup.rank()}, map_{std::move(nodes)}, progress_{startup.make_progress_function()} {}

Team::~Team() = default;

Facts Team::facts() const {
  return {ranks(),   Reason::served, &options,        &map_,
          channel(), link_state_,    is_thread_safe_, moves_device_memory_};
}

bool Team::is_broken() const {
  return (node_ && node_->channel().is_broken()) || (link_ && link_->is_broken());
}

void Team::open_link(const Startup& startup, Client client) {
  backlog_.finish();
  link_ = Link::open(startup, *this, client == Client::drop_in);
  link_state_ = link_ ? LinkState::open : LinkState::refused;
}

Route Team::route_for(const Signature& signature, const Startup& startup) {
  // The cap on links does not hold for the library, so it asks again wherever it may wait.
  if (link_state_ == LinkState::refused && signature.client == Client::library &&
      (signature.timing != Timing::nonblocking || signature.tolerance.bound)) {
    open_link(startup, signature.client);
  }
  const Route route = plan(facts(), signature);
  if (!route.needs_link() || link_) return route;
  open_link(startup, signature.client);
  return plan(facts(), signature);
}

std::shared_ptr<const schedule::Schedule> Team::schedule_for(const schedule::Shape& shape,
                                                             schedule::Access access) {
  const std::scoped_lock lock{programs_mutex_};
  for (const Program& known : programs_) {
    if (known.shape == shape && known.access == access) return known.schedule;
  }
  auto steps = std::make_shared<const schedule::Schedule>(
      shape.has_streams ? schedule::build_compressed(shape, map_, rank_, access.in_place)
                        : schedule::build(shape, map_, rank_, access));
  programs_[oldest_program_++ % programs_.size()] = {shape, access, steps};
  return steps;
}

void Team::poke() {
  if (!is_polled()) turn_progress();
}

void Team::look_around(int peer, bool is_first_look) {
  require_same_call();
  if (on_long_wait) on_long_wait(peer >= 0 ? name_of(peer) : -1, is_first_look);
}

// Ranks that took different routes wait in different places, and would never see each other's
// stamp.
void Team::require_same_call() const {
  node::Channel* shared = channel();
  if (shared == nullptr) return;
  shared->require_everyone();
  if (stamp_.is_empty()) return;
  const std::uint64_t own = calls_ << Stamp::bit_count | stamp_.bits();
  shared->notice_of(shared->rank()).waits_in.store(own, std::memory_order_relaxed);
  for (int peer = 0; peer < shared->ranks(); ++peer) {
    const std::uint64_t theirs = shared->notice_of(peer).waits_in.load(std::memory_order_relaxed);
    if ((theirs ^ own) >> Stamp::bit_count == 0)
      shared->require_same_stamp(stamp_, Stamp::from_bits(theirs), peer);
  }
}

}  // namespace allfold::engine
