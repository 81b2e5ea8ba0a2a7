#pragma once

#include <mpi.h>

/// What MPI knows about a user's op but does not tell. The drop-in sees ops come and go.
namespace allfold::mpi {

/// Notes that the op's function takes an `MPI_Count`.
void note_large_op(MPI_Op op);
bool is_large_op(MPI_Op op);

/// As MPI_Op_free, but an op that is held lives on until its last hold ends.
int free_op(MPI_Op* op);

class OpHold {
 public:
  explicit OpHold(MPI_Op op);
  OpHold(const OpHold&) = delete;
  OpHold& operator=(const OpHold&) = delete;
  ~OpHold();

 private:
  MPI_Op op_;
};

/// For when MPI has ended.
void forget_user_ops();

}  // namespace allfold::mpi
