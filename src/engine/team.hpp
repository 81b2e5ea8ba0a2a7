#pragma once

#include <array>
#include <memory>
#include <mutex>

#include "engine/background/backlog.hpp"
#include "engine/device/device_route.hpp"
#include "engine/network/link.hpp"
#include "engine/plan.hpp"
#include "engine/shared_node.hpp"

namespace allfold::engine {

/// Ranks that make the same calls in the same order, and what connects them. It keeps nothing of
/// the communicator that it was made for, so it can outlive that. Destroying it is local.
class Team final : public node::Waiter {
 public:
  /// Collective. Throws `TeamLacksMemory`.
  static std::unique_ptr<Team> connect(const Startup& startup);
  Team(const Startup& startup, std::vector<int> nodes);
  ~Team() override;

  /// The same on all ranks, and different between teams.
  [[nodiscard]] std::int64_t id() const { return id_; }
  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int ranks() const { return map_.ranks(); }
  [[nodiscard]] const schedule::NodeMap& map() const { return map_; }
  /// To the other ranks of this node. Null on all ranks or on none.
  [[nodiscard]] node::Channel* channel() const { return node_ ? &node_->channel() : nullptr; }
  /// Null until a route has needed it.
  [[nodiscard]] Link* link() const { return link_.get(); }
  [[nodiscard]] Backlog& backlog() { return backlog_; }
  [[nodiscard]] DeviceRoute& devices() { return devices_; }
  [[nodiscard]] Facts facts() const;
  /// Whether some rank is known to have given up in the middle of a call. It asks no transport.
  [[nodiscard]] bool is_broken() const;

  /// They may be changed between calls. Routes made before keep the old ones.
  TeamOptions options;
  /// Comes again and again while a blocking call waits for long, with the rank that it waits for or
  /// -1. It may sleep, or end the call by throwing.
  std::function<void(int rank, bool is_first_look)> on_long_wait;

  /// The plan. If that needs a link for the first time, this opens it, which is collective.
  Route route_for(const Signature& signature, const Startup& startup);
  std::shared_ptr<const schedule::Schedule> schedule_for(const schedule::Shape& shape,
                                                         schedule::Access access);

  /// How many calls have begun. It is the same on all ranks between calls.
  [[nodiscard]] std::uint64_t calls() const { return calls_; }
  void begin_call(Stamp stamp) {
    ++calls_;
    stamp_ = stamp;
  }

  /// Lets the program's own messages advance. Only the thread that makes the calls may do this.
  void turn_progress() const { progress_(); }
  void set_polled(bool is_polled) { is_polled_ = is_polled; }
  void hand_back(int peer, std::size_t attempt) override { backlog_.hand_back(peer, attempt); }
  void poke() override;
  void look_around(int peer, bool is_first_look) override;
  [[nodiscard]] int name_of(int peer) const override {
    return map_.ranks_on(map_.node_of(rank_))[peer];
  }
  /// Throws if a rank of this node has given up, or waits in another call.
  void require_same_call() const;

 private:
  struct Program {
    schedule::Shape shape;
    schedule::Access access;
    std::shared_ptr<const schedule::Schedule> schedule;
  };

  void open_link(const Startup& startup, Client client);

  int rank_;
  std::uint64_t calls_ = 0;
  Stamp stamp_;
  std::int64_t id_ = 0;
  bool is_thread_safe_ = false;
  bool moves_device_memory_ = false;
  LinkState link_state_ = LinkState::unopened;
  schedule::NodeMap map_;
  std::function<void()> progress_;
  std::unique_ptr<SharedNode> node_;
  std::unique_ptr<Link> link_;
  DeviceRoute devices_{*this};
  std::mutex programs_mutex_;  // A call in the background may ask while the next is prepared.
  std::array<Program, 16> programs_;
  std::size_t oldest_program_ = 0;
  Backlog backlog_{*this};
};

}  // namespace allfold::engine
