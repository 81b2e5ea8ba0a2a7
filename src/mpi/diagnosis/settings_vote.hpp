#pragma once

#include <mpi.h>

#include <array>
#include <cstdint>
#include <vector>

#include "mpi/diagnosis/roster.hpp"

namespace allfold::mpi::diagnosis {

/// Compares the settings that shape the protocol, across an intracommunicator. It is the first
/// collective that Allfold starts there under any settings, so it always finds its match.
class SettingsVote {
 public:
  SettingsVote(MPI_Comm comm, const Roster& roster);
  SettingsVote(const SettingsVote&) = delete;
  SettingsVote& operator=(const SettingsVote&) = delete;
  /// MPI uses this object until the vote is over.
  ~SettingsVote() = default;

  /// Whether all ranks have voted. Throws `invalid_setting`, on all ranks, if they differ.
  bool is_over();
  void wait();

 private:
  using Ballot = std::array<std::uint64_t, 12>;

  void count() const;

  Roster roster_;
  Ballot own_{};
  std::vector<Ballot> ballots_;
  MPI_Request request_ = MPI_REQUEST_NULL;
};

/// Collective on an intracommunicator. Holds a vote and waits for it.
void require_same_settings(MPI_Comm comm);

}  // namespace allfold::mpi::diagnosis
