#pragma once

#include <optional>
#include <string>

#include "allfold/options.hpp"
#include "codec/codec.hpp"
#include "core/call.hpp"
#include "core/op.hpp"

namespace allfold::mpi::compression {

/// A bound and a fill value, as ranks compare them.
struct Tolerance {
  std::optional<double> bound;
  std::optional<double> fill;

  /// "error_bound 0.001 and fill -999". Tolerances that mean the same have the same text.
  [[nodiscard]] std::string description() const;
};

/// What a compressed call asks for, apart from its buffers.
struct Terms {
  Tolerance tolerance;
  std::optional<Op> op;  ///< Empty in a mover.
  bool reproducible = false;
  int threads = 1;
};

/// The one kind of float that all of this rank's data has, `none` if it has no data, and `byte` if
/// it has any other.
Scalar scalar_in(const Call& call);

/// Whether a bound can apply to this collective and op.
bool can_compress(Collective kind, const Terms& terms, int ranks);

/// Throws an error that names the cause unless the call can keep its bound. `scalar` stands for the
/// data of all ranks.
void require_compressible(Collective kind, const Terms& terms, Scalar scalar, int ranks);

codec::Grid grid_for(const Terms& terms, Scalar scalar, int ranks);

[[noreturn]] void refuse_tolerance(const Options& options, const char* where);

/// For the calls that cannot compress. `where` ends the message.
inline void require_no_tolerance(const Options& options, const char* where) {
  if (options.error_bound || options.fill) refuse_tolerance(options, where);
}

}  // namespace allfold::mpi::compression
