#include "simulated_transport.hpp"

#include <mpi.h>

#include <array>

#include "core/sizes.hpp"

namespace scale {
namespace {

using allfold::narrow;
using allfold::engine::Startup;
using allfold::engine::Transport;

/// The simulator has no matched probe, and charges time for each poll. So a receive is posted at
/// once, and a test blocks. Ranks never disagree, and nothing is compressed.
class SimulatedTransport final : public Transport {
 public:
  [[nodiscard]] int largest_tag() const override { return 32767; }

  void send(int slot, int peer, std::span<const std::byte> data, int tag) override {
    MPI_Isend(data.data(), narrow<int>(data.size()), MPI_BYTE, peer, tag, MPI_COMM_WORLD,
              &requests_[slot]);
  }
  bool try_receive(int slot, int peer, std::span<std::byte> room, int tag) override {
    return expect_short(slot, peer, room, tag == any_tag ? MPI_ANY_TAG : tag), true;
  }
  void expect_short(int slot, int peer, std::span<std::byte> room, int tag) override {
    sizes_[slot] = room.size();
    MPI_Irecv(room.data(), narrow<int>(room.size()), MPI_BYTE, peer, tag, MPI_COMM_WORLD,
              &requests_[slot]);
  }
  std::optional<Envelope> test(int slot) override {
    MPI_Status status;
    MPI_Wait(&requests_[slot], &status);
    return Envelope{status.MPI_TAG, sizes_[slot]};
  }
  std::optional<int> peek(int /*peer*/) override { return std::nullopt; }
  std::optional<int> find_quitter() override { return std::nullopt; }
  void give_up() noexcept override {}

 private:
  std::array<MPI_Request, slot_count> requests_{};
  std::array<std::size_t, slot_count> sizes_{};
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
    return std::make_unique<SimulatedTransport>();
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
