#pragma once

#include "allfold/handles.hpp"
#include "allfold/options.hpp"
#include "allfold/spans.hpp"

namespace allfold {

/// Allfold's collectives on an MPI intracommunicator.
///
/// This is a cheap view: making, copying and destroying one is local. The first collective sets up
/// shared memory, which lives until the MPI communicator is freed. Each collective has a raw form
/// with MPI's arguments, `MPI_IN_PLACE` included, and 64-bit counts, and typed forms on spans. A
/// reduction with one span works in place. An argument that is insignificant on a rank may be
/// empty.
class ALLFOLD_API Communicator {
 public:
  /// One for each rank.
  using Counts = std::span<const std::size_t>;
  /// One for each rank, in extents. If empty, the blocks follow each other.
  using Displacements = std::span<const std::ptrdiff_t>;

  explicit Communicator(MPI_Comm comm);

  [[nodiscard]] MPI_Comm handle() const { return comm_; }
  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }

  /// Combines all ranks' items. Every rank gets the same bits.
  void allreduce(const void* send, void* receive, std::size_t count, const AnyType& type,
                 const AnyOp& op, const Options& options = {}) const;

  template <class T, std::size_t N>
  void allreduce(std::span<T, N> data, const AnyOp& op, const Options& options = {}) const {
    allreduce(MPI_IN_PLACE, data.data(), data.size(), type_of<T>(), op, options);
  }

  template <class T, detail::InputFor<T> In, std::size_t N, std::size_t M>
  void allreduce(std::span<In, N> send, std::span<T, M> receive, const AnyOp& op,
                 const Options& options = {}) const {
    detail::require_length("allreduce", "receive", receive.size(), send.size());
    allreduce(send.data(), receive.data(), send.size(), type_of<T>(), op, options);
  }

  /// Only `root` gets the result.
  void reduce(const void* send, void* receive, std::size_t count, const AnyType& type,
              const AnyOp& op, int root, const Options& options = {}) const;

  template <class T, std::size_t N>
  void reduce(std::span<T, N> data, const AnyOp& op, int root, const Options& options = {}) const {
    reduce(rank_ == root ? MPI_IN_PLACE : data.data(), data.data(), data.size(), type_of<T>(), op,
           root, options);
  }

  template <class T, detail::InputFor<T> In, std::size_t N, std::size_t M>
  void reduce(std::span<In, N> send, std::span<T, M> receive, const AnyOp& op, int root,
              const Options& options = {}) const {
    if (rank_ == root) detail::require_length("reduce", "receive", receive.size(), send.size());
    reduce(send.data(), receive.data(), send.size(), type_of<T>(), op, root, options);
  }

  /// Rank r gets block r of the result, of `count` items.
  void reduce_scatter_block(const void* send, void* receive, std::size_t count, const AnyType& type,
                            const AnyOp& op, const Options& options = {}) const;

  template <class T, detail::InputFor<T> In, std::size_t N, std::size_t M>
  void reduce_scatter_block(std::span<In, N> send, std::span<T, M> receive, const AnyOp& op,
                            const Options& options = {}) const {
    detail::require_length("reduce_scatter_block", "send", send.size(), receive.size(), size_);
    reduce_scatter_block(send.data(), receive.data(), receive.size(), type_of<T>(), op, options);
  }

  /// Rank r gets block r of the result, of `counts[r]` items.
  void reduce_scatter(const void* send, void* receive, Counts counts, const AnyType& type,
                      const AnyOp& op, const Options& options = {}) const;

  template <class T, detail::InputFor<T> In, std::size_t N, std::size_t M>
  void reduce_scatter(std::span<In, N> send, std::span<T, M> receive, Counts counts,
                      const AnyOp& op, const Options& options = {}) const {
    require_blocks("reduce_scatter", "send", send.size(), counts);
    detail::require_length("reduce_scatter", "receive", receive.size(), counts[rank_]);
    reduce_scatter(send.data(), receive.data(), counts, type_of<T>(), op, options);
  }

  /// Rank r gets the fold of ranks 0 to r.
  void scan(const void* send, void* receive, std::size_t count, const AnyType& type,
            const AnyOp& op, const Options& options = {}) const;

  template <class T, std::size_t N>
  void scan(std::span<T, N> data, const AnyOp& op, const Options& options = {}) const {
    scan(MPI_IN_PLACE, data.data(), data.size(), type_of<T>(), op, options);
  }

  template <class T, detail::InputFor<T> In, std::size_t N, std::size_t M>
  void scan(std::span<In, N> send, std::span<T, M> receive, const AnyOp& op,
            const Options& options = {}) const {
    detail::require_length("scan", "receive", receive.size(), send.size());
    scan(send.data(), receive.data(), send.size(), type_of<T>(), op, options);
  }

  /// Rank r gets the fold of ranks 0 to r - 1. Nothing is written on rank 0.
  void exscan(const void* send, void* receive, std::size_t count, const AnyType& type,
              const AnyOp& op, const Options& options = {}) const;

  template <class T, std::size_t N>
  void exscan(std::span<T, N> data, const AnyOp& op, const Options& options = {}) const {
    exscan(MPI_IN_PLACE, data.data(), data.size(), type_of<T>(), op, options);
  }

  template <class T, detail::InputFor<T> In, std::size_t N, std::size_t M>
  void exscan(std::span<In, N> send, std::span<T, M> receive, const AnyOp& op,
              const Options& options = {}) const {
    if (rank_ != 0) detail::require_length("exscan", "receive", receive.size(), send.size());
    exscan(send.data(), receive.data(), send.size(), type_of<T>(), op, options);
  }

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
    if (rank_ == root) require_blocks("gatherv", "receive", receive.size(), counts);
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
    if (rank_ == root) require_blocks("scatterv", "send", send.size(), counts);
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
    require_blocks("allgatherv", "receive", receive.size(), counts);
    allgatherv(send.data(), send.size(), type_of<T>(), receive.data(), counts, {}, type_of<T>(),
               options);
  }

 private:
  /// Throws `invalid_count` unless there is a count for each rank, and they add up to `length`.
  void require_blocks(const char* function, const char* name, std::size_t length,
                      Counts counts) const;

  MPI_Comm comm_;
  int rank_;
  int size_;
};

}  // namespace allfold
