#include "core/type_signature.hpp"

#include <unordered_map>

namespace allfold {
namespace {

constexpr std::uint64_t signature_prime = (std::uint64_t{1} << 61) - 1;
constexpr std::uint64_t signature_base = 0x13c6ef372fe94f83;

std::uint64_t multiply_add(std::uint64_t left, std::uint64_t right, std::uint64_t addend) {
  return static_cast<std::uint64_t>((__uint128_t{left} * right + addend) % signature_prime);
}

/// Nodes share lists of children, and a walk that forgot them could take exponential time.
using KnownBodies = std::unordered_map<const void*, TypeSignature>;

TypeSignature signature_of_node(const Layout::Node& node, KnownBodies& known) {
  if (node.is_leaf()) {
    return TypeSignature::of(node.element.value)
        .followed_by(TypeSignature::of(node.element.index))
        .repeated(node.count);
  }
  if (!known.contains(node.children.get())) {
    TypeSignature body;
    for (const Layout::Node& child : *node.children) {
      body = body.followed_by(signature_of_node(child, known));
    }
    known[node.children.get()] = body;
  }
  return known[node.children.get()].repeated(node.count);
}

}  // namespace

TypeSignature TypeSignature::of(const Layout& layout) {
  KnownBodies known;
  return signature_of_node(layout.root(), known);
}

TypeSignature TypeSignature::of(Scalar scalar) {
  return scalar == Scalar::none ? TypeSignature{}
                                : TypeSignature{static_cast<std::uint64_t>(scalar), signature_base};
}

TypeSignature TypeSignature::followed_by(TypeSignature next) const {
  return {multiply_add(hash_, next.weight_, next.hash_), multiply_add(weight_, next.weight_, 0)};
}

TypeSignature TypeSignature::repeated(Count count) const {
  TypeSignature result;
  TypeSignature doubled = *this;
  for (std::size_t rest = count.value(); rest != 0; rest /= 2) {
    if (rest % 2 == 1) result = result.followed_by(doubled);
    doubled = doubled.followed_by(doubled);
  }
  return result;
}

}  // namespace allfold
