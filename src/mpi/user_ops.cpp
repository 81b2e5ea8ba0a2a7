#include "mpi/user_ops.hpp"

#include <atomic>
#include <mutex>
#include <unordered_map>

namespace allfold::mpi {
namespace {

struct OpNotes {
  bool is_large = false;
  bool is_freed = false;
  int holds = 0;
};

constinit std::mutex op_notes_mutex;
/// Spares most programs the lock.
constinit std::atomic<bool> has_seen_large_op{false};

std::unordered_map<MPI_Op, OpNotes>& op_notes() {
  // Never destroyed: a program may call MPI from an exit handler.
  static auto* const notes = new std::unordered_map<MPI_Op, OpNotes>;
  return *notes;
}

}  // namespace

void note_large_op(MPI_Op op) {
  const std::scoped_lock lock{op_notes_mutex};
  op_notes()[op] = {.is_large = true};
  has_seen_large_op = true;
}

bool is_large_op(MPI_Op op) {
  if (!has_seen_large_op) return false;
  const std::scoped_lock lock{op_notes_mutex};
  const auto notes = op_notes().find(op);
  return notes != op_notes().end() && notes->second.is_large;
}

int free_op(MPI_Op* op) {
  if (op != nullptr) {
    const std::scoped_lock lock{op_notes_mutex};
    const auto notes = op_notes().find(*op);
    if (notes != op_notes().end() && notes->second.holds > 0) {
      notes->second.is_freed = true;
      *op = MPI_OP_NULL;
      return MPI_SUCCESS;
    }
    op_notes().erase(*op);
  }
  return PMPI_Op_free(op);
}

OpHold::OpHold(MPI_Op op) : op_{op} {
  const std::scoped_lock lock{op_notes_mutex};
  ++op_notes()[op].holds;
}

OpHold::~OpHold() {
  std::unique_lock lock{op_notes_mutex};
  const auto notes = op_notes().find(op_);
  if (notes == op_notes().end() || --notes->second.holds > 0) return;
  const bool is_freed = notes->second.is_freed;
  if (is_freed || !notes->second.is_large) op_notes().erase(notes);
  lock.unlock();
  if (is_freed) PMPI_Op_free(&op_);
}

void forget_user_ops() {
  const std::scoped_lock lock{op_notes_mutex};
  op_notes().clear();
}

}  // namespace allfold::mpi
