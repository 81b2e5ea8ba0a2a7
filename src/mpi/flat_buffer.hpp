#pragma once

#include "memory/allocation.hpp"
#include "memory/device/staged_payload.hpp"
#include "mpi/native_call.hpp"

namespace allfold::mpi {

bool mpi_is_cuda_aware();

/// One buffer of a mover, and its blocks.
struct Blocks {
  ConstBuffer whole;
  const Shares* shares = nullptr;  ///< Null if it is a single block.
  int count = 1;
  bool is_listed = false;

  [[nodiscard]] ConstBuffer operator[](int index) const {
    return shares != nullptr ? shares->block(whole, index) : whole;
  }
  /// How many have a count of their own.
  [[nodiscard]] int distinct() const { return is_listed ? count : 1; }
};

/// Such a buffer as an array of equal units without holes: where it lies, or else packed in host
/// memory. The second is also for a device that the MPI does not know.
class FlatBuffer {
 public:
  /// Describes the array in `amount`.
  FlatBuffer(const Blocks& blocks, Bytes unit, NativeAmount& amount);

  [[nodiscard]] bool is_copy() const { return packed_.size() != 0; }
  /// Null if it is empty.
  [[nodiscard]] void* data() const;
  void pack() const;
  void unpack() const;

 private:
  bool lies_flat(Bytes unit, NativeAmount& amount) const;
  void for_each_block(const memory::StagedPayload::Sides& sides, const auto& visit) const;

  Blocks blocks_;
  memory::Residence where_;
  memory::Allocation packed_;
};

}  // namespace allfold::mpi
