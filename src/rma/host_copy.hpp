#pragma once

#include "core/buffer.hpp"
#include "memory/allocation.hpp"

namespace allfold::mpi::rma {

/// The first elements of a buffer in any memory, as a plain array in host memory.
class HostCopy {
 public:
  HostCopy(Element element, Count count);

  void read(const ConstBuffer& from) const;
  /// Holes and padding are not written.
  void write(const Buffer& to) const;

  /// Valid while this is not moved.
  [[nodiscard]] Buffer buffer() const { return {memory_.data(), count_, &layout_}; }

 private:
  Layout layout_;
  Count count_;
  memory::Allocation memory_;
};

}  // namespace allfold::mpi::rma
