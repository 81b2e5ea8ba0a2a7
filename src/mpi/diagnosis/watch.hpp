#pragma once

#include <memory>
#include <optional>

#include "engine/quota.hpp"
#include "mpi/communicator_state.hpp"
#include "mpi/diagnosis/settings_vote.hpp"

namespace allfold::mpi::diagnosis {

/// What diagnosis keeps for one communicator, and the wait for its ranks.
///
/// A young communicator has no context for messages of our own, so there every rank sends every
/// other a byte, in collectives. Later a barrier on a duplicate does, and ranks tell each other who
/// is there only once one has lost patience.
class Watch {
 public:
  /// Local.
  static Watch& of(CommunicatorState& state);

  explicit Watch(const CommunicatorState& state);
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch();

  /// Collective. Under ALLFOLD_TIMEOUT it waits for all ranks, or throws `timeout`; then every
  /// later call throws as well. The first call also compares the ranks' settings.
  void await_everyone();

  /// An intracommunicator of all processes, in the roster's order. Both need one `await_everyone`.
  [[nodiscard]] MPI_Comm everyone() const { return own_ != MPI_COMM_NULL ? own_ : user_; }
  [[nodiscard]] const Roster& roster() const { return roster_; }

 private:
  void meet();
  void merge_groups();
  void duplicate();
  void call_the_roll();
  void pass_plain_barrier(const char* complaint) const;
  void pass_own_barrier();
  void hear_who_is_there(std::vector<char>& present) const;
  [[noreturn]] void time_out(std::span<const char> present) const;

  MPI_Comm user_;
  bool is_inter_;
  Roster roster_;
  MPI_Comm own_ = MPI_COMM_NULL;
  engine::Quota::Ticket ticket_;
  std::size_t calls_ = 0;
  std::optional<SettingsVote> vote_;
  std::vector<char> roll_;
  std::vector<int> ones_;
  std::vector<int> positions_;
  std::optional<Error> failure_;
};

}  // namespace allfold::mpi::diagnosis
