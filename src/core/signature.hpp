#pragma once

#include <cstdint>

#include "core/layout.hpp"

namespace allfold {

/// A hash of a type signature: of the sequence of scalars, wherever they lie and however they are
/// grouped. It is a polynomial modulo a prime, so that sequences join without being walked.
class Signature {
 public:
  /// The empty sequence.
  Signature() = default;

  /// Of one item. The time follows the layout's description, not its size.
  static Signature of(const Layout& layout);
  static Signature of(Scalar scalar);

  [[nodiscard]] Signature followed_by(Signature next) const;
  [[nodiscard]] Signature repeated(Count count) const;

  friend bool operator==(Signature, Signature) = default;

 private:
  Signature(std::uint64_t hash, std::uint64_t weight) : hash_{hash}, weight_{weight} {}

  std::uint64_t hash_ = 0;
  std::uint64_t weight_ = 1;  // The base, to the power of the length.
};

}  // namespace allfold
