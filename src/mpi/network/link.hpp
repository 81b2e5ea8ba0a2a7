#pragma once

#include <mpi.h>

#include <memory>

#include "memory/allocation.hpp"
#include "mpi/network/messages.hpp"
#include "mpi/quota.hpp"
#include "node/channel.hpp"

namespace allfold::mpi {

/// Collective. A communicator of the same ranks whose errors return, or null if MPI is out of
/// contexts. MPI_Comm_dup would run the user's attribute callbacks, and
/// MPI_Comm_create_group may send messages that the user's wildcard receives can match.
MPI_Comm create_twin(MPI_Comm parent);

/// A private communicator, which no receive of the user's can match, with its scratch memory.
/// Its errors return to us. Destroying it is local.
class Link {
 public:
  /// How many a process holds before the drop-in stops asking for more.
  static constexpr int cap = 64;

  /// Collective. Null on all ranks if any cannot have one.
  static std::unique_ptr<Link> open(MPI_Comm parent, bool obeys_cap);

  Link(Quota::Ticket ticket, MPI_Comm comm, int largest_tag);
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link();

  [[nodiscard]] MPI_Comm handle() const { return comm_; }
  std::byte* scratch(Bytes size) { return scratch_.at_least(size); }

  void require_usable() const {
    if (has_given_up_) {
      fail(ErrorCode::invalid_communicator,
           "the communicator is unusable: this rank gave up in the middle of a collective");
    }
  }

  /// Runs one collective on the `Messages` that it is given. If it throws, the ranks are out of
  /// step for good: those that wait for this one, and every later call, throw too. `channel`
  /// leads to those of this node, and may be null.
  template <class Collective>
  auto run(Stamp stamp, node::Channel* channel, const Collective& collective) {
    require_usable();
    messages_.begin(stamp);
    try {
      return collective(messages_);
    } catch (...) {
      has_given_up_ = true;
      if (channel != nullptr) channel->give_up();
      messages_.give_up();
      throw;
    }
  }

 private:
  Quota::Ticket ticket_;
  MPI_Comm comm_;
  bool has_given_up_ = false;
  memory::Allocation scratch_;
  Messages messages_;
};

}  // namespace allfold::mpi
