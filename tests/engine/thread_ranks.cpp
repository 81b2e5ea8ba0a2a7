#include "thread_ranks.hpp"

#include <algorithm>
#include <barrier>
#include <cstring>
#include <list>
#include <thread>

namespace allfold::testing {
namespace {

struct Message {
  int from;
  int to;
  int tag;
  std::vector<std::byte> data;
  bool is_received = false;
  std::span<std::byte> room;  ///< Of one that is only expected.
};

void deliver(Message& message, std::span<std::byte> room) {
  message.is_received = true;
  std::copy_n(message.data.begin(), std::min(room.size(), message.data.size()), room.begin());
}

struct World {
  explicit World(const std::vector<int>& places)
      : nodes{places}, everyone{std::ssize(places)}, offers(places.size()) {}

  std::vector<int> nodes;
  std::barrier<> everyone;
  std::vector<std::span<const std::byte>> offers;

  std::mutex mutex;
  std::list<std::shared_ptr<Message>> waiting;
  std::list<std::shared_ptr<Message>> expected;
  std::optional<int> quitter;
};

/// As in an MPI, a long message's send ends only once it has been received.
class ThreadTransport final : public engine::Transport {
 public:
  ThreadTransport(World& world, int rank) : world_{world}, rank_{rank} {}

  [[nodiscard]] int largest_tag() const override { return (1 << 28) - 1; }

  void send(int slot, int peer, std::span<const std::byte> data, int tag) override {
    slots_[slot] = std::make_shared<Message>(Message{rank_, peer, tag, {data.begin(), data.end()}});
    const std::scoped_lock lock{world_.mutex};
    const auto receive = std::ranges::find_if(world_.expected, [&](const auto& wish) {
      return wish->from == rank_ && wish->to == peer && wish->tag == tag;
    });
    if (receive == world_.expected.end()) return world_.waiting.push_back(slots_[slot]);
    (*receive)->data = slots_[slot]->data;
    deliver(**receive, (*receive)->room);
    world_.expected.erase(receive);
  }

  bool try_receive(int slot, int peer, std::span<std::byte> room, int tag) override {
    std::unique_lock lock{world_.mutex};
    const auto found = find(peer, tag);
    if (found == world_.waiting.end()) return lock.unlock(), std::this_thread::yield(), false;
    deliver(*(slots_[slot] = *found), room);
    world_.waiting.erase(found);
    return true;
  }

  void expect_short(int slot, int peer, std::span<std::byte> room, int tag) override {
    const std::scoped_lock lock{world_.mutex};
    slots_[slot] = std::make_shared<Message>(Message{peer, rank_, tag, {}, false, room});
    if (const auto found = find(peer, tag); found != world_.waiting.end()) {
      deliver(*(slots_[slot] = *found), room);
      world_.waiting.erase(found);
    } else {
      world_.expected.push_back(slots_[slot]);
    }
  }

  std::optional<Envelope> test(int slot) override {
    std::unique_lock lock{world_.mutex};
    const Message& message = *slots_[slot];
    if (message.is_received || (message.room.empty() && message.data.size() < 4096))
      return Envelope{message.tag, message.data.size()};
    return lock.unlock(), std::this_thread::yield(), std::nullopt;
  }

  std::optional<int> peek(int peer) override {
    const std::scoped_lock lock{world_.mutex};
    const auto found = find(peer, any_tag);
    return found != world_.waiting.end() ? std::optional{(*found)->tag} : std::nullopt;
  }

  std::optional<int> find_quitter() override {
    const std::scoped_lock lock{world_.mutex};
    return world_.quitter;
  }

  void give_up() noexcept override {
    const std::scoped_lock lock{world_.mutex};
    world_.quitter = rank_;
    std::erase_if(world_.expected, [&](const auto& wish) { return wish->to == rank_; });
  }

 private:
  [[nodiscard]] std::list<std::shared_ptr<Message>>::iterator find(int peer, int tag) const {
    return std::ranges::find_if(world_.waiting, [&](const auto& message) {
      return message->from == peer && message->to == rank_ &&
             (tag == any_tag || message->tag == tag);
    });
  }

  World& world_;
  int rank_;
  std::array<std::shared_ptr<Message>, slot_count> slots_;
};

class ThreadStartup final : public engine::Startup {
 public:
  ThreadStartup(World& world, int rank)
      : Startup{rank, narrow<int>(world.nodes.size())}, world_{world} {}

  [[nodiscard]] std::uint64_t host() const override { return world_.nodes[rank()]; }
  [[nodiscard]] bool is_thread_safe() const override { return true; }
  [[nodiscard]] std::function<void()> make_progress_function() const override {
    return [] {};
  }

  void keep_lowest(std::span<std::int64_t> values) const override {
    std::vector<std::int64_t> all(values.size() * ranks());
    allgather(std::as_bytes(values), all.data());
    for (std::size_t at = 0; at < all.size(); ++at)
      values[at % values.size()] = std::min(values[at % values.size()], all[at]);
  }

  void allgather(std::span<const std::byte> own, void* all) const override {
    world_.offers[rank()] = own;
    world_.everyone.arrive_and_wait();
    auto* next = static_cast<std::byte*>(all);
    for (const auto offer : world_.offers) next = std::ranges::copy(offer, next).out;
    world_.everyone.arrive_and_wait();
  }

  [[nodiscard]] std::unique_ptr<engine::Transport> open_transport() const override {
    return std::make_unique<ThreadTransport>(world_, rank());
  }

 private:
  World& world_;
};

}  // namespace

void on_thread_ranks(const std::vector<int>& nodes,
                     FunctionRef<void(engine::Team&, const engine::Startup&)> body) {
  World world{nodes};
  std::vector<std::jthread> threads;
  threads.reserve(nodes.size());
  for (int rank = 0; rank < std::ssize(nodes); ++rank) {
    threads.emplace_back([&, rank] {
      const ThreadStartup startup{world, rank};
      body(*engine::Team::connect(startup), startup);
    });
  }
}

void PlannedCall::wait() {
  while (!task.progress()) std::this_thread::yield();
}

}  // namespace allfold::testing
