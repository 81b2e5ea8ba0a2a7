#pragma once

#include "memory/allocation.hpp"

namespace allfold::graph {

/// Uninitialised scratch. It is new with each plan or call, so page faults would take longer than
/// filling it.
template <class T>
class Array {
 public:
  Array() = default;
  explicit Array(Count count) : memory_{count * Bytes{sizeof(T)}} {
    memory::prefer_huge_pages(memory_.bytes());
  }

  [[nodiscard]] T* data() const { return reinterpret_cast<T*>(memory_.data()); }
  T& operator[](std::size_t index) const { return data()[index]; }

 private:
  memory::Allocation memory_;
};

}  // namespace allfold::graph
