#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "allfold/options.hpp"
#include "core/call.hpp"
#include "core/op.hpp"

namespace allfold::engine {

/// Whose call it is.
enum class Client : std::uint8_t {
  library,  ///< Ranks that disagree get an error, and a bound is an order.
  drop_in,  ///< Ranks may differ as far as an MPI lets them, and a bound is a permission.
};

/// What a call asks for, apart from its buffers.
struct Terms {
  std::optional<Op> op;  ///< Empty in a mover.
  bool averages = false;
  Options options;
  Timing timing = Timing::blocking;
  Client client = Client::library;
  bool matches_any_type = false;
  /// Whether a system that the call could be forwarded to computes it as Allfold does.
  bool is_trusted_elsewhere = false;
};

/// A bound and a fill value, as ranks compare them.
struct Tolerance {
  std::optional<double> bound;
  std::optional<double> fill;

  /// "error_bound 0.001 and fill -999". Tolerances that mean the same have the same text.
  [[nodiscard]] std::string description() const;
};

/// All that the ranks share about a call. It holds no address and no layout, so whatever follows
/// from it is the same on all of them.
struct Signature {
  Collective kind;
  Timing timing = Timing::blocking;
  Client client = Client::library;
  bool shares_vary = false;
  int root = 0;

  std::optional<BuiltinOp> op;  ///< Empty in a mover, and for a user's op.
  bool commutes = true;
  bool averages = false;
  bool reproducible = false;
  bool is_trusted_elsewhere = false;
  int operands = 1;  ///< How many ranks' inputs make up a result.
  Element element;   ///< Empty in a mover, and where a type has several kinds.
  Bytes item_size;   ///< Of what an op takes at a time that does not work on `element`.

  /// The message, or the longest share. Both sizes are 0 where only its two ends know a share's.
  Bytes size;
  Bytes whole;  ///< The message, or all of a buffer's shares.
  std::uint64_t shares_hash = 0;
  Tolerance tolerance;

  [[nodiscard]] bool has_user_op() const { return !only_moves(kind) && !op; }
  [[nodiscard]] bool is_empty() const {
    return whole.is_zero() && !has_private_sizes(kind, shares_vary);
  }
  /// Of what must be equal for two ranks to read each other's compressed streams.
  [[nodiscard]] std::uint64_t hash() const;
};

/// Throws if the op does not take the type, or the library cannot keep a bound. `ranks` is how
/// many shares a divided buffer has.
Signature signature_of(const Call& call, const Terms& terms, int ranks, int operands);

/// The short form that travels in every flag and message. It is empty for the drop-in.
Stamp stamp_of(const Signature& signature, const Call& call, const Terms& terms);

/// The one kind of float that all of this rank's data has, `none` if it has no data, and `byte` if
/// it has any other.
Scalar scalar_in(const Call& call);

/// Why a bound cannot apply to this collective and op, or null.
const char* obstacle_to_compression(const Signature& signature);

std::uint64_t mix(std::uint64_t hash, std::uint64_t value);

}  // namespace allfold::engine
