#pragma once

#include <array>
#include <chrono>

#include "cli/bench/field.hpp"
#include "mpi/communicator_state.hpp"

namespace allfold::cli::tune {

/// Sets rules against each other, on two duplicates of the world. Every function is collective, and
/// gives the same answer on all ranks.
class Search {
 public:
  struct Finding {
    schedule::Rule rule;
    std::string gains;  ///< Empty if nothing beat the default.
  };

  /// The budget is divided into about so many rounds. Without a field, compression is left to the
  /// default.
  Search(std::chrono::duration<double> budget, std::size_t rounds, const bench::Field* field);
  Search(const Search&) = delete;
  Search& operator=(const Search&) = delete;
  ~Search();

  [[nodiscard]] int nodes() const { return map().nodes(); }
  [[nodiscard]] bool is_out_of_time() const;
  Finding best_for(Collective kind, std::size_t bytes);
  /// Whether a rule that another search found beats the default here too: on new communicators and
  /// buffers, on the other side, and at a size that it covers but was not tried at.
  bool confirms(const schedule::Rule& rule);

 private:
  class Match;

  [[nodiscard]] const schedule::NodeMap& map() const {
    return mpi::CommunicatorState::of(comms_[0]).team()->map();
  }
  void try_algorithms(Match& match, const schedule::Problem& problem, Finding& best) const;
  void try_forwarding(Match& match, const schedule::Problem& problem, Finding& best) const;
  void try_compression(std::size_t bytes, Finding& best) const;

  std::array<MPI_Comm, 2> comms_{};
  std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
  std::chrono::duration<double> budget_;
  std::chrono::duration<double> round_;
  const bench::Field* field_;
};

}  // namespace allfold::cli::tune
