#pragma once

#include <memory>

#include "allfold/typed_collectives.hpp"

namespace allfold {

/// A nonblocking or persistent collective. While it runs, its buffers belong to it.
class [[nodiscard, gnu::visibility("default")]] Request {
 public:
  /// A request with nothing to wait for.
  Request() noexcept;
  Request(Request&& other) noexcept;
  Request& operator=(Request&& other) noexcept;
  /// Waits if the collective is running, and drops any error. So does assignment.
  ~Request();

  /// Runs a persistent collective on what its input holds now.
  void start();
  /// Returns when the result is in place; at once if nothing is running.
  void wait();
  /// Whether `wait` is done. It never waits for another rank.
  bool test();

 private:
  friend class DeferredCollectives;
  struct State;

  std::unique_ptr<State> state_;
};

/// A `Communicator`'s collectives in the form that gives a `Request`.
class ALLFOLD_API DeferredCollectives : public detail::TypedCollectives<DeferredCollectives> {
 public:
  using TypedCollectives::allreduce, TypedCollectives::reduce,
      TypedCollectives::reduce_scatter_block, TypedCollectives::reduce_scatter,
      TypedCollectives::scan, TypedCollectives::exscan, TypedCollectives::bcast,
      TypedCollectives::gather, TypedCollectives::gatherv, TypedCollectives::scatter,
      TypedCollectives::scatterv, TypedCollectives::allgather, TypedCollectives::allgatherv,
      TypedCollectives::alltoall, TypedCollectives::alltoallv;

  using Counts = std::span<const std::size_t>;
  using Displacements = std::span<const std::ptrdiff_t>;

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }

  Request allreduce(const void* send, void* receive, std::size_t count, const AnyType& type,
                    const AnyOp& op, const Options& options = {}) const;
  Request reduce(const void* send, void* receive, std::size_t count, const AnyType& type,
                 const AnyOp& op, int root, const Options& options = {}) const;
  Request reduce_scatter_block(const void* send, void* receive, std::size_t count,
                               const AnyType& type, const AnyOp& op,
                               const Options& options = {}) const;
  Request reduce_scatter(const void* send, void* receive, Counts counts, const AnyType& type,
                         const AnyOp& op, const Options& options = {}) const;
  Request scan(const void* send, void* receive, std::size_t count, const AnyType& type,
               const AnyOp& op, const Options& options = {}) const;
  Request exscan(const void* send, void* receive, std::size_t count, const AnyType& type,
                 const AnyOp& op, const Options& options = {}) const;
  Request bcast(void* data, std::size_t count, const AnyType& type, int root,
                const Options& options = {}) const;
  Request gather(const void* send, std::size_t send_count, const AnyType& send_type, void* receive,
                 std::size_t receive_count, const AnyType& receive_type, int root,
                 const Options& options = {}) const;
  Request gatherv(const void* send, std::size_t send_count, const AnyType& send_type, void* receive,
                  Counts counts, Displacements displacements, const AnyType& receive_type, int root,
                  const Options& options = {}) const;
  Request scatter(const void* send, std::size_t send_count, const AnyType& send_type, void* receive,
                  std::size_t receive_count, const AnyType& receive_type, int root,
                  const Options& options = {}) const;
  Request scatterv(const void* send, Counts counts, Displacements displacements,
                   const AnyType& send_type, void* receive, std::size_t receive_count,
                   const AnyType& receive_type, int root, const Options& options = {}) const;
  Request allgather(const void* send, std::size_t send_count, const AnyType& send_type,
                    void* receive, std::size_t receive_count, const AnyType& receive_type,
                    const Options& options = {}) const;
  Request allgatherv(const void* send, std::size_t send_count, const AnyType& send_type,
                     void* receive, Counts counts, Displacements displacements,
                     const AnyType& receive_type, const Options& options = {}) const;
  Request alltoall(const void* send, std::size_t send_count, const AnyType& send_type,
                   void* receive, std::size_t receive_count, const AnyType& receive_type,
                   const Options& options = {}) const;
  Request alltoallv(const void* send, Counts send_counts, Displacements send_displacements,
                    const AnyType& send_type, void* receive, Counts receive_counts,
                    Displacements receive_displacements, const AnyType& receive_type,
                    const Options& options = {}) const;
  Request barrier() const;

 private:
  friend class Communicator;
  DeferredCollectives(MPI_Comm comm, int rank, int size, bool is_persistent)
      : comm_{comm}, rank_{rank}, size_{size}, is_persistent_{is_persistent} {}

  template <class Arguments>
  [[gnu::visibility("hidden")]] Request issue(const char* function, const Arguments& arguments,
                                              const Options& options) const;

  MPI_Comm comm_;
  int rank_;
  int size_;
  bool is_persistent_;
};

}  // namespace allfold
