#pragma once

#include <memory>

#include "allfold/typed_reductions.hpp"

namespace allfold {

/// A nonblocking or persistent reduction. While it runs, its buffers belong to it.
class [[nodiscard, gnu::visibility("default")]] Request {
 public:
  /// A request with nothing to wait for.
  Request() noexcept;
  Request(Request&& other) noexcept;
  Request& operator=(Request&& other) noexcept;
  /// Waits if the reduction is running, and drops any error. So does assignment.
  ~Request();

  /// Runs a persistent reduction on what its input holds now.
  void start();
  /// Returns when the result is in place; at once if nothing is running.
  void wait();
  /// Whether `wait` is done. It never waits for another rank.
  bool test();

 private:
  friend class DeferredReductions;
  struct State;

  std::unique_ptr<State> state_;
};

/// A `Communicator`'s reductions in the form that gives a `Request`.
class ALLFOLD_API DeferredReductions : public detail::TypedReductions<DeferredReductions> {
 public:
  using TypedReductions::allreduce, TypedReductions::reduce, TypedReductions::reduce_scatter_block,
      TypedReductions::reduce_scatter, TypedReductions::scan, TypedReductions::exscan;

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }

  Request allreduce(const void* send, void* receive, std::size_t count, const AnyType& type,
                    const AnyOp& op, const Options& options = {}) const;
  Request reduce(const void* send, void* receive, std::size_t count, const AnyType& type,
                 const AnyOp& op, int root, const Options& options = {}) const;
  Request reduce_scatter_block(const void* send, void* receive, std::size_t count,
                               const AnyType& type, const AnyOp& op,
                               const Options& options = {}) const;
  Request reduce_scatter(const void* send, void* receive, std::span<const std::size_t> counts,
                         const AnyType& type, const AnyOp& op, const Options& options = {}) const;
  Request scan(const void* send, void* receive, std::size_t count, const AnyType& type,
               const AnyOp& op, const Options& options = {}) const;
  Request exscan(const void* send, void* receive, std::size_t count, const AnyType& type,
                 const AnyOp& op, const Options& options = {}) const;

 private:
  friend class Communicator;

  DeferredReductions(MPI_Comm comm, int rank, int size, bool is_persistent)
      : comm_{comm}, rank_{rank}, size_{size}, is_persistent_{is_persistent} {}

  template <class Arguments>
  [[gnu::visibility("hidden")]] Request make(const char* function, const Arguments& arguments,
                                             const Options& options) const;

  MPI_Comm comm_;
  int rank_;
  int size_;
  bool is_persistent_;
};

}  // namespace allfold
