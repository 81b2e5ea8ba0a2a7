// Messages within a node. A short one is put into its receiver's inbox at once. A long one is only
// offered, and follows in parts once a receive has accepted it, so it is never held twice.
#include <algorithm>
#include <cstring>
#include <deque>
#include <list>
#include <map>
#include <vector>

#include "engine/agreement.hpp"
#include "engine/shared_node.hpp"
#include "fabric/fabric.hpp"
#include "fabric/presence.hpp"
#include "kernels/storage.hpp"
#include "node/inbox.hpp"

namespace allfold::fabric {
namespace {

/// Several fit an inbox, so one is written while another is read.
constexpr std::size_t longest_part = 32 << 10;

struct Area {
  Presence::Sign sign;
  node::Inbox inbox;
};

struct alignas(memory::cache_line) Heading {
  enum class Kind : std::uint8_t { whole, offer, acceptance, part };

  node::Inbox::Header reserved;
  Kind kind;
  int from;
  Label label;
  std::uint64_t number;  ///< The sender's for a long message.
  std::size_t size;      ///< Of the message.
  std::size_t offset;    ///< Of a part.

  [[nodiscard]] std::size_t length() const {
    return kind == Kind::whole || kind == Kind::part ? std::min(longest_part, size - offset) : 0;
  }
};

class Inboxes final : public Fabric {
 public:
  Inboxes(node::Segment segment, int rank)
      : segment_{std::move(segment)}, rank_{rank}, presence_{area_of(rank).sign} {}

  void send(Transfer& transfer, int peer, Label label, std::span<const std::byte> data) override {
    transfer = {false, label, data.size()};
    Outgoing message{
        {{}, Heading::Kind::whole, rank_, label, ++sends_, data.size(), 0}, data.data(), &transfer};
    if (data.size() > longest_part) {
      offered_.emplace(sends_, message);
      message = {message.heading};
      message.heading.kind = Heading::Kind::offer;
    }
    post(peer, message);
  }

  void receive(Transfer& transfer, Pattern pattern, std::span<std::byte> room) override {
    transfer = {};
    const auto found = find_unmatched(pattern);
    if (found == unmatched_.end()) return waiting_.push_back({pattern, {&transfer, room}});
    match(found->heading, found->data.data(), {&transfer, room});
    unmatched_.erase(found);
  }

  std::optional<Label> peek(Pattern pattern) override {
    const auto found = find_unmatched(pattern);
    return found != unmatched_.end() ? std::optional{found->heading.label} : std::nullopt;
  }

  bool progress() override {
    bool has_advanced = false;
    node::Inbox& own = area_of(rank_).inbox;
    for (const std::uint64_t end = own.written(); own.read() < end; has_advanced = true)
      own.pop([&](const std::byte* record) { take(record); });
    for (auto each = backlogs_.begin(); each != backlogs_.end();) {
      auto& [peer, backlog] = *each;
      while (!backlog.empty() && push(peer, backlog.front(), has_advanced)) backlog.pop_front();
      each = backlog.empty() ? backlogs_.erase(each) : std::next(each);
    }
    return has_advanced;
  }

  bool is_gone(int peer) override { return Presence::has_ended(area_of(peer).sign); }
  [[nodiscard]] bool holds_back() const override { return false; }
  void flush(std::chrono::milliseconds /*limit*/) override {}

 private:
  struct Outgoing {
    Heading heading;
    const std::byte* data = nullptr;
    Transfer* transfer = nullptr;  ///< Null unless this carries the data.
  };

  struct Target {
    Transfer* transfer;
    std::span<std::byte> room;

    void store(const Heading& heading, const std::byte* data) const {
      if (heading.size <= room.size())
        std::copy_n(data, heading.length(), room.data() + heading.offset);
      if (heading.offset + heading.length() == heading.size)
        *transfer = {true, heading.label, heading.size};
    }
  };

  struct Receive {
    Pattern pattern;
    Target target;
  };

  struct Arrival {
    Heading heading;
    std::vector<std::byte> data;
  };

  [[nodiscard]] Area& area_of(int rank) const {
    return reinterpret_cast<Area*>(segment_.bytes().data())[rank];
  }

  std::list<Arrival>::iterator find_unmatched(Pattern pattern) {
    return std::ranges::find_if(
        unmatched_, [&](const Arrival& arrival) { return pattern.matches(arrival.heading.label); });
  }

  void post(int peer, Outgoing message) {
    bool has_advanced = false;
    if (backlogs_.contains(peer) || !push(peer, message, has_advanced))
      backlogs_[peer].push_back(message);
  }

  /// Gives whether all of the message is in the peer's inbox.
  bool push(int peer, Outgoing& message, bool& has_advanced) const {
    Heading& heading = message.heading;
    const auto fill = [&](std::byte* record) {
      kernels::store(heading, record);
      std::copy_n(message.data + heading.offset, heading.length(), record + sizeof heading);
    };
    do {
      if (!area_of(peer).inbox.try_push(sizeof heading + heading.length(), fill)) return false;
      has_advanced = true;
      heading.offset += heading.length();
    } while (heading.length() != 0);
    if (message.transfer != nullptr) message.transfer->has_ended = true;
    return true;
  }

  void take(const std::byte* record) {
    const auto heading = kernels::load<Heading>(record);
    const std::byte* data = record + sizeof heading;
    if (heading.kind == Heading::Kind::acceptance) {
      Outgoing message = offered_.extract(heading.number).mapped();
      message.heading.kind = Heading::Kind::part;
      return post(heading.from, message);
    }
    if (heading.kind == Heading::Kind::part) {
      const auto filling = accepted_.find({heading.from, heading.number});
      filling->second.store(heading, data);
      if (filling->second.transfer->has_ended) accepted_.erase(filling);
      return;
    }
    const auto receive = std::ranges::find_if(
        waiting_, [&](const Receive& each) { return each.pattern.matches(heading.label); });
    if (receive == waiting_.end())
      return unmatched_.push_back({heading, {data, data + heading.length()}});
    match(heading, data, receive->target);
    waiting_.erase(receive);
  }

  void match(const Heading& heading, const std::byte* data, const Target& target) {
    if (heading.kind == Heading::Kind::whole) return target.store(heading, data);
    accepted_.emplace(std::pair{heading.from, heading.number}, target);
    post(heading.from, {{{}, Heading::Kind::acceptance, rank_, {}, heading.number, 0, 0}});
  }

  node::Segment segment_;
  int rank_;
  Presence presence_;
  std::uint64_t sends_ = 0;
  std::map<int, std::deque<Outgoing>> backlogs_;  // What has not fitted each peer's inbox yet.
  std::map<std::uint64_t, Outgoing> offered_;
  std::map<std::pair<int, std::uint64_t>, Target> accepted_;
  std::list<Receive> waiting_;
  std::list<Arrival> unmatched_;
};

}  // namespace

std::unique_ptr<Fabric> connect_inboxes(const engine::Startup& startup) {
  std::optional<node::Segment> segment = engine::share_within_node(startup, Bytes{sizeof(Area)});
  if (!segment) return nullptr;
  std::unique_ptr<Fabric> fabric;
  // After this, every rank's presence shows.
  engine::allocate_everywhere(
      startup, [&] { fabric = std::make_unique<Inboxes>(std::move(*segment), startup.rank()); });
  return fabric;
}

}  // namespace allfold::fabric
