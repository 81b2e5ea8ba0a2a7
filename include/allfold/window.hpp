#pragma once

#include "allfold/raw_window.hpp"  // IWYU pragma: export

namespace allfold {

/// An array of `T` on each rank, which other ranks update inside an `Epoch`.
///
/// Operations are atomic per element, and apply in the order in which one origin called them.
/// Making and destroying a window are collective. A window that an exception destroys, or that
/// outlives MPI_Finalize, waits for no other rank, and leaves the MPI's resources behind.
template <class T>
  requires std::is_trivially_copyable_v<T> && (!std::is_const_v<T>)
class Window : public detail::RawWindow {
 public:
  using RawWindow::accumulate, RawWindow::get_accumulate, RawWindow::fetch_and_op,
      RawWindow::compare_and_swap;

  /// Allocates this rank's `count` items. This is the faster kind within a node.
  Window(const Communicator& comm, std::size_t count, const T& initial = T{})
      : RawWindow{comm, count, sizeof(T), &initial} {
    static_assert(alignof(T) <= alignof(std::max_align_t), "bring your own memory for this type");
  }

  /// Over host memory of the caller's, which must outlive the window.
  template <std::size_t N>
  Window(const Communicator& comm, std::span<T, N> memory)
      : RawWindow{comm, memory.data(), memory.size(), sizeof(T)} {}

  /// This rank's items. Use those that no open epoch may change.
  [[nodiscard]] std::span<T> local() const {
    const std::span<std::byte> all = bytes();
    return {reinterpret_cast<T*>(all.data()), all.size() / sizeof(T)};
  }

  /// Sets `items[first + i] = values[i] OP items[first + i]` on rank `target`.
  template <detail::InputFor<T> In, std::size_t N>
  void accumulate(std::span<In, N> values, const AnyOp& op, int target, std::ptrdiff_t first = 0,
                  Buffers buffers = Buffers::returned) {
    accumulate(values.data(), values.size(), type_of<T>(), target, first, values.size(),
               type_of<T>(), op, buffers);
  }

  void accumulate(const T& value, const AnyOp& op, int target, std::ptrdiff_t position = 0) {
    accumulate(std::span{&value, 1}, op, target, position);
  }

  /// As `accumulate`, and `before` gets what the items held. With `no_op`, `values` is ignored.
  template <detail::InputFor<T> In, std::size_t N, std::size_t M>
  void get_accumulate(std::span<In, N> values, std::span<T, M> before, const AnyOp& op, int target,
                      std::ptrdiff_t first = 0, Buffers buffers = Buffers::returned) {
    get_accumulate(values.data(), values.size(), type_of<T>(), before.data(), before.size(),
                   type_of<T>(), target, first, before.size(), type_of<T>(), op, buffers);
  }

  /// Accumulates one value, and gives what the item held.
  T fetch_and_op(const T& value, const AnyOp& op, int target, std::ptrdiff_t position = 0) {
    T before = value;
    fetch_and_op(&value, &before, type_of<T>(), target, position, op);
    return before;
  }

  /// Stores `desired` if the item equals `expected`. Gives what the item held.
  T compare_and_swap(const T& desired, const T& expected, int target, std::ptrdiff_t position = 0) {
    T before = expected;
    compare_and_swap(&desired, &expected, &before, type_of<T>(), target, position);
    return before;
  }
};

}  // namespace allfold
