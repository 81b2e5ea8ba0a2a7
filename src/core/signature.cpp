#include "core/signature.hpp"

#include <unordered_map>

namespace allfold {
namespace {

constexpr std::uint64_t signature_prime = (std::uint64_t{1} << 61) - 1;
constexpr std::uint64_t signature_base = 0x13c6ef372fe94f83;

std::uint64_t multiply_add(std::uint64_t left, std::uint64_t right, std::uint64_t addend) {
  return static_cast<std::uint64_t>((__uint128_t{left} * right + addend) % signature_prime);
}

/// Nodes share lists of children, and a walk that forgot them could take exponential time.
using KnownBodies = std::unordered_map<const void*, Signature>;

Signature signature_of_node(const Layout::Node& node, KnownBodies& known) {
  if (node.is_leaf()) {
    return Signature::of(node.element.value)
        .followed_by(Signature::of(node.element.index))
        .repeated(node.count);
  }
  if (!known.contains(node.children.get())) {
    Signature body;
    for (const Layout::Node& child : *node.children) {
      body = body.followed_by(signature_of_node(child, known));
    }
    known[node.children.get()] = body;
  }
  return known[node.children.get()].repeated(node.count);
}

}  // namespace

Signature Signature::of(const Layout& layout) {
  KnownBodies known;
  return signature_of_node(layout.root(), known);
}

Signature Signature::of(Scalar scalar) {
  return scalar == Scalar::none ? Signature{}
                                : Signature{static_cast<std::uint64_t>(scalar), signature_base};
}

Signature Signature::followed_by(Signature next) const {
  return {multiply_add(hash_, next.weight_, next.hash_), multiply_add(weight_, next.weight_, 0)};
}

Signature Signature::repeated(Count count) const {
  Signature result;
  Signature doubled = *this;
  for (std::size_t rest = count.value(); rest != 0; rest /= 2) {
    if (rest % 2 == 1) result = result.followed_by(doubled);
    doubled = doubled.followed_by(doubled);
  }
  return result;
}

}  // namespace allfold
