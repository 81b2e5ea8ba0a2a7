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

  /// An anonymous file that is not mapped. Its descriptor is the caller's, or -1.
  static Address create_file(Bytes size);
  /// A descriptor for another process's anonymous file, or -1.
  static int open_file(const Address& address);

  Segment(Segment&& other) noexcept;
  Segment& operator=(Segment&& other) noexcept;
  ~Segment();

  [[nodiscard]] const Address& address() const { return address_; }
  [[nodiscard]] std::span<std::byte> bytes() const { return mapping_; }

  /// Backs a range with memory near this process, so that a later store to it cannot fault.
  [[nodiscard]] bool back(Bytes begin, Bytes size) const;

  /// Maps a backed range's pages now, in one go, and not one by one during the first calls.
  void touch(Bytes begin, Bytes size) const;

  /// Gives up the name and the descriptor. Call it once every process has attached.
  void seal();

 private:
  Segment() = default;
  static std::optional<Segment> create_unmapped(Kind kind, Bytes size);
  bool map(Bytes size);

  Address address_{};
  int descriptor_ = -1;
  bool owns_name_ = false;
  std::span<std::byte> mapping_;
};

}  // namespace allfold::node
