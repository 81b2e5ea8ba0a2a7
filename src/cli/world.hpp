#pragma once

#include <optional>
#include <span>

#include "allfold/element.hpp"
#include "allfold/op.hpp"
#include "core/function_ref.hpp"

namespace allfold::cli {

/// The processes that run one command together. This one is alone, and needs no MPI.
class World {
 public:
  /// An array that the ranks fold in place.
  struct Share {
    void* items;
    std::size_t count;
    Element element;
    BuiltinOp op;
    std::optional<double> error_bound;
    int threads = 1;
  };

  World() = default;
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  virtual ~World() = default;

  [[nodiscard]] virtual int rank() const { return 0; }
  [[nodiscard]] virtual int size() const { return 1; }
  virtual void fold_for_all(const Share& /*share*/) {}
  virtual void fold_for_first(const Share& /*share*/) {}
  /// Runs `step`, which must not communicate. If it throws on any rank, all unwind, and the lowest
  /// that failed prints its message.
  virtual void all_or_none(FunctionRef<void()> step) { step(); }

  template <class T, std::size_t N>
  void allreduce(std::span<T, N> values, BuiltinOp op) {
    fold_for_all({values.data(), values.size(), element_of<T>, op});
  }
};

}  // namespace allfold::cli
