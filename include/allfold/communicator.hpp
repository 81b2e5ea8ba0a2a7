#pragma once

#include "allfold/handles.hpp"
#include "allfold/options.hpp"
#include "allfold/request.hpp"
#include "allfold/spans.hpp"

namespace allfold {

/// Allfold's collectives on an MPI intracommunicator.
///
/// This is a cheap view: making, copying and destroying one is local. The first collective sets up
/// shared memory, which lives until the MPI communicator is freed. Each collective has a raw form
/// with MPI's arguments, `MPI_IN_PLACE` included, and 64-bit counts, and typed forms on spans. A
/// reduction with one span works in place. An argument that is insignificant on a rank may be
/// empty.
class ALLFOLD_API Communicator : public detail::TypedReductions<Communicator> {
 public:
  using TypedReductions::allreduce, TypedReductions::reduce, TypedReductions::reduce_scatter_block,
      TypedReductions::reduce_scatter, TypedReductions::scan, TypedReductions::exscan;

  /// One for each rank.
  using Counts = std::span<const std::size_t>;
  /// One for each rank, in extents. If empty, the blocks follow each other.
  using Displacements = std::span<const std::ptrdiff_t>;

  explicit Communicator(MPI_Comm comm);

  [[nodiscard]] MPI_Comm handle() const { return comm_; }
  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }

  /// The reductions below, each started at once: `auto request = world.nonblocking().scan(...)`.
  [[nodiscard]] DeferredReductions nonblocking() const { return {comm_, rank_, size_, false}; }
  /// The reductions below, each run at every `Request::start`.
  [[nodiscard]] DeferredReductions persistent() const { return {comm_, rank_, size_, true}; }

  /// Combines all ranks' items. Every rank gets the same bits.
  void allreduce(const void* send, void* receive, std::size_t count, const AnyType& type,
                 const AnyOp& op, const Options& options = {}) const;

  /// Only `root` gets the result.
  void reduce(const void* send, void* receive, std::size_t count, const AnyType& type,
              const AnyOp& op, int root, const Options& options = {}) const;

  /// Rank r gets block r of the result, of `count` items.
  void reduce_scatter_block(const void* send, void* receive, std::size_t count, const AnyType& type,
                            const AnyOp& op, const Options& options = {}) const;

  /// Rank r gets block r of the result, of `counts[r]` items.
  void reduce_scatter(const void* send, void* receive, Counts counts, const AnyType& type,
                      const AnyOp& op, const Options& options = {}) const;

  /// Rank r gets the fold of ranks 0 to r.
  void scan(const void* send, void* receive, std::size_t count, const AnyType& type,
            const AnyOp& op, const Options& options = {}) const;

  /// Rank r gets the fold of ranks 0 to r - 1. Nothing is written on rank 0.
  void exscan(const void* send, void* receive, std::size_t count, const AnyType& type,
              const AnyOp& op, const Options& options = {}) const;

  /// The sum of one array that is spread over the ranks in parts of any length. It is exact, and
  /// rounded once, so its bits depend on neither the number of ranks nor the split.
  [[nodiscard]] float sum_of(std::span<const float> part) const;
  [[nodiscard]] double sum_of(std::span<const double> part) const;

  void bcast(void* data, std::size_t count, const AnyType& type, int root,
             const Options& options = {}) const;

  template <class T, std::size_t N>
  void bcast(std::span<T, N> data, int root, const Options& options = {}) const {
    bcast(data.data(), data.size(), type_of<T>(), root, options);
  }

  void gather(const void* send, std::size_t send_count, const AnyType& send_type, void* receive,
              std::size_t receive_count, const AnyType& receive_type, int root,
              const Options& options = {}) const;

  template <class T, detail::InputFor<T> In, std::size_t N, std::size_t M>
  void gather(std::span<In, N> send, std::span<T, M> receive, int root,
              const Options& options = {}) const {
    if (rank_ == root)
      detail::require_length("gather", "receive", receive.size(), send.size(), size_);
    gather(send.data(), send.size(), type_of<T>(), receive.data(), send.size(), type_of<T>(), root,
           options);
  }

  void gatherv(const void* send, std::size_t send_count, const AnyType& send_type, void* receive,
               Counts counts, Displacements displacements, const AnyType& receive_type, int root,
               const Options& options = {}) const;

  template <class T, detail::InputFor<T> In, std::size_t N, std::size_t M>
  void gatherv(std::span<In, N> send, std::span<T, M> receive, Counts counts, int root,
               const Options& options = {}) const {
    if (rank_ == root) detail::require_blocks("gatherv", "receive", receive.size(), counts, size_);
    gatherv(send.data(), send.size(), type_of<T>(), receive.data(), counts, {}, type_of<T>(), root,
            options);
  }

  void scatter(const void* send, std::size_t send_count, const AnyType& send_type, void* receive,
               std::size_t receive_count, const AnyType& receive_type, int root,
               const Options& options = {}) const;

  template <class T, detail::InputFor<T> In, std::size_t N, std::size_t M>
  void scatter(std::span<In, N> send, std::span<T, M> receive, int root,
               const Options& options = {}) const {
    if (rank_ == root)
      detail::require_length("scatter", "send", send.size(), receive.size(), size_);
    scatter(send.data(), receive.size(), type_of<T>(), receive.data(), receive.size(), type_of<T>(),
            root, options);
  }

  void scatterv(const void* send, Counts counts, Displacements displacements,
                const AnyType& send_type, void* receive, std::size_t receive_count,
                const AnyType& receive_type, int root, const Options& options = {}) const;

  template <class T, detail::InputFor<T> In, std::size_t N, std::size_t M>
  void scatterv(std::span<In, N> send, Counts counts, std::span<T, M> receive, int root,
                const Options& options = {}) const {
    if (rank_ == root) detail::require_blocks("scatterv", "send", send.size(), counts, size_);
    scatterv(send.data(), counts, {}, type_of<T>(), receive.data(), receive.size(), type_of<T>(),
             root, options);
  }

  void allgather(const void* send, std::size_t send_count, const AnyType& send_type, void* receive,
                 std::size_t receive_count, const AnyType& receive_type,
                 const Options& options = {}) const;

  template <class T, detail::InputFor<T> In, std::size_t N, std::size_t M>
  void allgather(std::span<In, N> send, std::span<T, M> receive,
                 const Options& options = {}) const {
    detail::require_length("allgather", "receive", receive.size(), send.size(), size_);
    allgather(send.data(), send.size(), type_of<T>(), receive.data(), send.size(), type_of<T>(),
              options);
  }

  void allgatherv(const void* send, std::size_t send_count, const AnyType& send_type, void* receive,
                  Counts counts, Displacements displacements, const AnyType& receive_type,
                  const Options& options = {}) const;

  template <class T, detail::InputFor<T> In, std::size_t N, std::size_t M>
  void allgatherv(std::span<In, N> send, std::span<T, M> receive, Counts counts,
                  const Options& options = {}) const {
    detail::require_blocks("allgatherv", "receive", receive.size(), counts, size_);
    allgatherv(send.data(), send.size(), type_of<T>(), receive.data(), counts, {}, type_of<T>(),
               options);
  }

 private:
  MPI_Comm comm_;
  int rank_;
  int size_;
};

}  // namespace allfold
