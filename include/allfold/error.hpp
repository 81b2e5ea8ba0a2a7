#pragma once

#include <stdexcept>
#include <string>

#include "allfold/export.hpp"

namespace allfold {

enum class ErrorCode {
  invalid_argument,
  invalid_buffer,
  invalid_communicator,
  invalid_count,
  invalid_op,
  invalid_root,
  invalid_setting,
  invalid_type,
  overflow,       ///< A size or an offset does not fit its integer type.
  out_of_memory,  ///< Scratch memory could not be had.
  io,             ///< A file is unreadable, damaged or cannot be written.
  mpi,            ///< The underlying MPI returned an error.
  device,         ///< The GPU runtime returned an error.
  mismatch,       ///< Ranks disagree about a collective, or another rank has a bad argument.
  truncated,      ///< More data was sent than the receive buffer holds.
  timeout,        ///< Ranks did not arrive within ALLFOLD_TIMEOUT.
  invalid_rank,
  invalid_displacement,
  invalid_size,
  invalid_group,
  outside_window,  ///< The target's items do not all lie in its window.
  wrong_epoch,     ///< A call outside an epoch, or an epoch that cannot begin or end now.
  network,         ///< A process group has lost a rank, or cannot reach one.
};

/// What every Allfold function throws. The message names the argument and its value.
class ALLFOLD_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error{message}, code_{code} {}

  [[nodiscard]] ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace allfold
