#pragma once

#include <memory>
#include <optional>

#include <mpi.h>

#include "engine/team.hpp"

namespace scale {

/// One rank's buffers and calls. Items are 32-bit words, the op is their sum, and the root is 0.
class SimulatedRank {
 public:
  /// Without a `wish`, calls go to the simulator's MPI. Unless `has_data`, no sum is computed.
  SimulatedRank(allfold::Collective kind, std::optional<allfold::schedule::Override> wish,
                bool has_data);

  /// `count` is the items in the message, or in one share.
  void prepare(std::size_t count);
  void call();
  [[nodiscard]] bool has_right_result() const;

 private:
  void call_mpi();
  void call_allfold(allfold::engine::Team& team);
  [[nodiscard]] std::uint32_t expected(std::size_t index) const;

  allfold::Collective kind_;
  bool has_data_;
  int rank_ = 0;
  int ranks_ = 0;
  MPI_Op sum_ = MPI_OP_NULL;
  std::unique_ptr<allfold::engine::Startup> startup_;
  std::unique_ptr<allfold::engine::Team> team_;
  std::size_t count_ = 0;
  allfold::memory::Allocation input_;
  allfold::memory::Allocation output_;
};

}  // namespace scale
