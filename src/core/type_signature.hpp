#pragma once

#include <cstdint>

#include "core/layout.hpp"

namespace allfold {

/// A hash of a type signature: of the sequence of scalars, wherever they lie and however they are
/// grouped. It is a polynomial modulo a prime, so that sequences join without being walked.
class TypeSignature {
 public:
  /// The empty sequence.
  TypeSignature() = default;

  /// Of one item. The time follows the layout's description, not its size.
  static TypeSignature of(const Layout& layout);
  static TypeSignature of(Scalar scalar);

  [[nodiscard]] TypeSignature followed_by(TypeSignature next) const;
  [[nodiscard]] TypeSignature repeated(Count count) const;

  friend bool operator==(TypeSignature, TypeSignature) = default;

 private:
  TypeSignature(std::uint64_t hash, std::uint64_t weight) : hash_{hash}, weight_{weight} {}

  std::uint64_t hash_ = 0;
  std::uint64_t weight_ = 1;  // The base, to the power of the length.
};

}  // namespace allfold
