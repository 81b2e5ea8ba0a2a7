#pragma once

#include <mpi.h>

#include <memory>

#include "memory/allocation.hpp"
#include "mpi/quota.hpp"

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

  Link(Quota::Ticket ticket, MPI_Comm comm) : ticket_{std::move(ticket)}, comm_{comm} {}
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link();

  [[nodiscard]] MPI_Comm handle() const { return comm_; }
  std::byte* scratch(Bytes size) { return scratch_.at_least(size); }

  void require_usable() const {
    if (is_busy) {
      fail(ErrorCode::invalid_communicator,
           "the communicator is unusable: this rank gave up in the middle of a collective");
    }
  }
  void occupy() {
    require_usable();
    is_busy = true;
  }

  /// Set while a call runs, and for good if it gives up halfway: messages are then out of step.
  bool is_busy = false;

 private:
  Quota::Ticket ticket_;
  MPI_Comm comm_;
  memory::Allocation scratch_;
};

}  // namespace allfold::mpi
