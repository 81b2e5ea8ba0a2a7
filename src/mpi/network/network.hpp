#pragma once

#include <array>

#include "mpi/network/link.hpp"
#include "schedule/tuning.hpp"

namespace allfold::mpi {

/// What a communicator keeps for calls that go by messages.
class Network {
 public:
  struct Program {
    schedule::Problem problem{};
    schedule::Access access;
    schedule::Plan plan;
    schedule::Schedule schedule;
  };

  Network(MPI_Comm comm, int rank, schedule::NodeMap map, schedule::Override wish)
      : comm_{comm}, rank_{rank}, map_{std::move(map)}, wish_{wish} {}

  /// Null for the defaults. The table must last until the next one comes.
  void tune_with(const schedule::Tuning* tuning);

  /// Valid until the next call.
  const Program& program_for(const schedule::Problem& problem, schedule::Access access) {
    const Program& last = programs_[latest_];
    return last.problem == problem && last.access == access ? last : look_up(problem, access);
  }

  /// Collective, the first time. Null on all ranks if any has no context to spare.
  Link* link(bool obeys_cap) {
    if (!link_ && !(obeys_cap && was_refused_)) {
      link_ = Link::open(comm_, obeys_cap);
      was_refused_ = !link_;
    }
    return link_.get();
  }

  /// Null until `link` has made one.
  [[nodiscard]] Link* open_link() const { return link_.get(); }

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int ranks() const { return map_.ranks(); }
  [[nodiscard]] const schedule::NodeMap& map() const { return map_; }
  [[nodiscard]] bool spans_nodes() const { return map_.nodes() > 1; }
  [[nodiscard]] schedule::Override wish() const { return wish_; }

  /// Whether every mover is the MPI's, whatever its size. This spares those a plan.
  [[nodiscard]] bool has_nothing_for_movers() const {
    return map_.nodes() == map_.ranks() && !wish_.algorithm && !wish_.is_flat && !tunes_movers_;
  }

 private:
  const Program& look_up(const schedule::Problem& problem, schedule::Access access);

  MPI_Comm comm_;
  int rank_;
  schedule::NodeMap map_;
  schedule::Override wish_;
  const schedule::Tuning* tuning_ = nullptr;
  bool tunes_movers_ = false;
  std::array<Program, 8> programs_;
  std::size_t latest_ = 0;
  std::size_t oldest_ = 0;
  std::unique_ptr<Link> link_;
  bool was_refused_ = false;
};

}  // namespace allfold::mpi
