#pragma once

#include "mpi/communicator_state.hpp"
#include "mpi/compression/terms.hpp"

namespace allfold::mpi::compression {

/// What all ranks know after the vote.
struct Outcome {
  bool terms_agree;
  bool sizes_agree;
  Scalar scalar;     ///< As `scalar_in`, for the data of all ranks.
  Bytes size;        ///< The message, or all shares together.
  bool has_threads;  ///< On any rank.
};

/// Collective: one short allreduce on `link`. A stream means nothing to a rank with another bound,
/// type or count, so this comes before every compressed call.
Outcome hold_vote(const Call& call, const Terms& terms, const CommunicatorState& state,
                  MPI_Comm link);

/// Collective. Throws `mismatch` on all ranks unless they all give the same text, and quotes two.
void require_same_text(const std::string& own, MPI_Comm comm);

/// Collective. Throws `mismatch` on all ranks if the outcome shows one.
void require_agreement(const Outcome& outcome, const Call& call, const Terms& terms, MPI_Comm link);

}  // namespace allfold::mpi::compression
