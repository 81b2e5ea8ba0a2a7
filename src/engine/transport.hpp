#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "node/grid.hpp"

/// All that the engine needs of the system that connects its ranks.
namespace allfold::engine {

/// Tagged messages that nobody outside the team can see. Those from one rank to another keep their
/// order. Each transfer under way has a numbered slot, and no function waits for a peer.
class Transport {
 public:
  static constexpr int slot_count = 128;
  static constexpr int any_tag = -1;
  /// The engine never sends this tag.
  static constexpr int reserved_tag = 3;
  /// No MPI has a handshake for so short a message, and so none overruns a receive with it.
  static constexpr std::size_t short_size = 1024;

  struct Envelope {
    int tag;
    std::size_t size;  ///< As it was sent.
  };

  Transport() = default;
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;
  virtual ~Transport() = default;

  /// The same on all ranks.
  [[nodiscard]] virtual int largest_tag() const = 0;
  virtual void send(int slot, int peer, std::span<const std::byte> data, int tag) = 0;
  /// Starts to receive the peer's next message with this tag, or gives false if none has come. What
  /// does not fit `room` is dropped.
  virtual bool try_receive(int slot, int peer, std::span<std::byte> room, int tag) = 0;
  /// Starts to receive a message that need not have come, and whose tag only short ones have. That
  /// spares the search and a copy. A size beyond `room` need not be exact.
  virtual void expect_short(int slot, int peer, std::span<std::byte> room, int tag) = 0;
  /// Nothing until the slot's transfer has ended.
  virtual std::optional<Envelope> test(int slot) = 0;
  /// The tag of the peer's first message that waits to be received.
  virtual std::optional<int> peek(int peer) = 0;
  /// A rank that is known to have given up.
  virtual std::optional<int> find_quitter() = 0;
  /// Tells all ranks that this one is out of step. Once it returns, no buffer is touched any more.
  virtual void give_up() noexcept = 0;
};

/// The ranks of a team that is being set up. It is used only in calls that may wait for all of
/// them.
class Startup {
 public:
  Startup(const Startup&) = delete;
  Startup& operator=(const Startup&) = delete;
  virtual ~Startup() = default;

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int ranks() const { return ranks_; }

  /// Equal on ranks that can share memory.
  [[nodiscard]] virtual std::uint64_t host() const = 0;
  [[nodiscard]] virtual node::Domains domains() const { return node::own_domains(); }
  /// Whether a second thread may use the transport while the program does anything else.
  [[nodiscard]] virtual bool is_thread_safe() const = 0;
  /// Whether this rank has a GPU, and an MPI that takes its memory.
  [[nodiscard]] virtual bool moves_device_memory() const { return false; }
  /// A function that lets the program's own messages advance. It outlives this object.
  [[nodiscard]] virtual std::function<void()> make_progress_function() const = 0;

  /// Collective. Each value becomes the lowest of all ranks. It works without free memory.
  virtual void keep_lowest(std::span<std::int64_t> values) const = 0;
  /// Collective. `all` has room for every rank's bytes.
  virtual void allgather(std::span<const std::byte> own, void* all) const = 0;
  /// Collective. It may give null, or run out of memory, on single ranks.
  [[nodiscard]] virtual std::unique_ptr<Transport> open_transport() const = 0;

 protected:
  Startup(int rank, int ranks) : rank_{rank}, ranks_{ranks} {}

 private:
  int rank_;
  int ranks_;
};

}  // namespace allfold::engine
