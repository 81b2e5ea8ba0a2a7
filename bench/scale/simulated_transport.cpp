#include "simulated_transport.hpp"

#include <mpi.h>

#include <array>
#include <map>

#include "core/sizes.hpp"

namespace scale {
namespace {

using allfold::narrow;
using allfold::engine::Startup;
using allfold::engine::Transport;

/// All ranks share this process. The key is the sender, the receiver and the message's number.
std::map<std::array<int, 3>, int> tags_under_way;

/// The simulator lets a short message overtake a long one, so each travels under its number.
/// It has no matched probe, and charges time for each poll. So a receive is posted at
/// once, and a test blocks. Ranks never disagree, and nothing is compressed.
class SimulatedTransport final : public Transport {
 public:
  explicit SimulatedTransport(int rank) : rank_{rank} {}

  [[nodiscard]] int largest_tag() const override { return 32767; }

  void send(int slot, int peer, std::span<const std::byte> data, int tag) override {
    const int number = sent_[peer]++;
    tags_under_way[{rank_, peer, number}] = tag;
    slots_[slot] = {};
    MPI_Isend(data.data(), narrow<int>(data.size()), MPI_BYTE, peer, number, MPI_COMM_WORLD,
              &slots_[slot].request);
  }
  bool try_receive(int slot, int peer, std::span<std::byte> room, int tag) override {
    return expect_short(slot, peer, room, tag), true;
  }
  void expect_short(int slot, int peer, std::span<std::byte> room, int /*tag*/) override {
    const int number = received_[peer]++;
    slots_[slot] = {room.size(), std::array{peer, rank_, number}};
    MPI_Irecv(room.data(), narrow<int>(room.size()), MPI_BYTE, peer, number, MPI_COMM_WORLD,
              &slots_[slot].request);
  }
  std::optional<Envelope> test(int number) override {
    Slot& slot = slots_[number];
    MPI_Wait(&slot.request, MPI_STATUS_IGNORE);
    return Envelope{slot.awaited ? tags_under_way.extract(*slot.awaited).mapped() : 0, slot.size};
  }
  std::optional<int> peek(int /*peer*/) override { return std::nullopt; }
  std::optional<int> find_quitter() override { return std::nullopt; }
  void give_up() noexcept override {}

 private:
  struct Slot {
    std::size_t size;
    std::optional<std::array<int, 3>> awaited;
    MPI_Request request;
  };

  int rank_;
  std::map<int, int> sent_;
  std::map<int, int> received_;
  std::array<Slot, slot_count> slots_{};
};

class SimulatedStartup final : public Startup {
 public:
  SimulatedStartup(int rank, int ranks) : Startup{rank, ranks} {}

  [[nodiscard]] std::uint64_t host() const override { return rank(); }
  [[nodiscard]] bool is_thread_safe() const override { return false; }
  [[nodiscard]] std::function<void()> make_progress_function() const override {
    return [] {};
  }
  void keep_lowest(std::span<std::int64_t> values) const override {
    MPI_Allreduce(MPI_IN_PLACE, values.data(), narrow<int>(values.size()), MPI_INT64_T, MPI_MIN,
                  MPI_COMM_WORLD);
  }
  void allgather(std::span<const std::byte> own, void* all) const override {
    const int size = narrow<int>(own.size());
    MPI_Allgather(own.data(), size, MPI_BYTE, all, size, MPI_BYTE, MPI_COMM_WORLD);
  }
  [[nodiscard]] std::unique_ptr<Transport> open_transport() const override {
    return std::make_unique<SimulatedTransport>(rank());
  }
};

}  // namespace

std::unique_ptr<Startup> make_simulated_startup() {
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  return std::make_unique<SimulatedStartup>(rank, ranks);
}

}  // namespace scale
