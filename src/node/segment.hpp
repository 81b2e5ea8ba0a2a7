#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "core/sizes.hpp"

namespace allfold::node {

/// Zeroed memory that the processes of one node share.
class Segment {
 public:
  enum class Kind : std::int32_t {
    /// Reached through the creator's /proc entry. It never has a name, so nothing outlives a killed
    /// job, and a small /dev/shm does not limit it.
    anonymous,
    /// In /dev/shm until `seal`, for ranks that cannot see each other's processes.
    named,
  };

  /// All that another process needs to attach. Plain data, to be sent as bytes.
  struct Address {
    std::uint64_t token;
    std::int32_t process;
    std::int32_t descriptor;
    Kind kind;
    std::int32_t exists;
  };

  /// Both give nothing if the system refuses.
  static std::optional<Segment> create(Kind kind, Bytes size);
  static std::optional<Segment> attach(const Address& address, Bytes size);

  Segment(Segment&& other) noexcept;
  Segment& operator=(Segment&& other) noexcept;
  ~Segment();

  [[nodiscard]] const Address& address() const { return address_; }
  [[nodiscard]] std::span<std::byte> bytes() const { return mapping_; }

  /// Backs a range with memory near this process, so that a later store to it cannot fault.
  [[nodiscard]] bool back(Bytes begin, Bytes size) const;

  /// Gives up the name and the descriptor. Call it once every process has attached.
  void seal();

 private:
  Segment() = default;
  bool map(Bytes size);

  Address address_{};
  int descriptor_ = -1;
  bool owns_name_ = false;
  std::span<std::byte> mapping_;
};

}  // namespace allfold::node
