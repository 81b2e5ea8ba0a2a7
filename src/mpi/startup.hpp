#pragma once

#include <mpi.h>

#include "engine/agreement.hpp"

namespace allfold::mpi {

/// The ranks of a communicator, for the engine's set-up and its votes. It does not own the handle.
class Ranks final : public engine::Startup {
 public:
  /// The MPI's blocking calls are the faster, but may keep the core from a rank that they wait for.
  enum class Votes : std::uint8_t { block, give_way };

  explicit Ranks(MPI_Comm comm, Votes votes = Votes::block);

  [[nodiscard]] MPI_Comm handle() const { return comm_; }

  [[nodiscard]] std::uint64_t host() const override;
  [[nodiscard]] bool is_thread_safe() const override;
  [[nodiscard]] bool moves_device_memory() const override;
  [[nodiscard]] std::function<void()> make_progress_function() const override;
  void keep_lowest(std::span<std::int64_t> values) const override;
  void allgather(std::span<const std::byte> own, void* all) const override;
  [[nodiscard]] std::unique_ptr<engine::Transport> open_transport() const override;

 private:
  MPI_Comm comm_;
  Votes votes_;
};

/// Collective. A communicator of the same ranks whose errors return, or null if MPI is out of
/// contexts. MPI_Comm_dup would run the user's attribute callbacks, and
/// MPI_Comm_create_group may send messages that the user's wildcard receives can match.
MPI_Comm create_twin(MPI_Comm parent);

}  // namespace allfold::mpi
