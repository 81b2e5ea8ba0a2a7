#pragma once

#include <cstdint>

namespace allfold {

/// A short hash of what the ranks of a call must agree on. It travels in bits that every flag and
/// every message has to spare. The empty stamp is for callers that tolerate differences.
class Stamp {
 public:
  static constexpr int bit_count = 24;
  static constexpr std::uint8_t any_type = 0;

  Stamp() = default;
  /// `op` is below 16, and never 0.
  Stamp(std::uint8_t type, unsigned op) : bits_{type | op << type_bits} {}

  static Stamp from_bits(std::uint64_t bits) {
    Stamp stamp;
    stamp.bits_ = static_cast<std::uint32_t>(bits % (1U << bit_count));
    return stamp;
  }

  /// The lowest bits matter the most, so a carrier with less room drops the highest.
  [[nodiscard]] std::uint32_t bits() const { return bits_; }
  [[nodiscard]] bool is_empty() const { return bits_ == 0; }

  /// Hashes in one more number. Even 0 changes a new stamp.
  [[nodiscard]] Stamp with(std::uint64_t number) const {
    if (is_empty()) return *this;
    const std::uint64_t mixed =
        ((number + 1) * 0x9e3779b97f4a7c15 + (bits_ >> hash_from)) * 0xd6e8feb86659fd93;
    return from_bits(mixed >> (64 - hash_bits) << hash_from | bits_ % (1U << hash_from));
  }

  /// What another rank's call differs in, or null.
  [[nodiscard]] const char* difference_from(Stamp other) const {
    const std::uint32_t differing = bits_ ^ other.bits_;
    if (differing % (1U << hash_from) >> type_bits != 0) return "op";
    if (type() != other.type() && type() != any_type && other.type() != any_type) return "type";
    return differing >> hash_from != 0 ? "collective, root, length or options" : nullptr;
  }

 private:
  static constexpr int type_bits = 8;
  static constexpr int hash_from = type_bits + 4;
  static constexpr int hash_bits = bit_count - hash_from;

  [[nodiscard]] std::uint8_t type() const { return static_cast<std::uint8_t>(bits_); }

  std::uint32_t bits_ = 0;
};

}  // namespace allfold
