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
class ALLFOLD_API Communicator : public detail::TypedCollectives<Communicator> {
 public:
  using TypedCollectives::allreduce, TypedCollectives::reduce,
      TypedCollectives::reduce_scatter_block, TypedCollectives::reduce_scatter,
      TypedCollectives::scan, TypedCollectives::exscan, TypedCollectives::bcast,
      TypedCollectives::gather, TypedCollectives::gatherv, TypedCollectives::scatter,
      TypedCollectives::scatterv, TypedCollectives::allgather, TypedCollectives::allgatherv,
      TypedCollectives::alltoall, TypedCollectives::alltoallv;

  /// One for each rank.
  using Counts = std::span<const std::size_t>;
  /// One for each rank, in extents. If empty, the blocks follow each other.
  using Displacements = std::span<const std::ptrdiff_t>;

  explicit Communicator(MPI_Comm comm);

  [[nodiscard]] MPI_Comm handle() const { return comm_; }
  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }

  /// The collectives below, each started at once: `auto request = world.nonblocking().scan(...)`.
  [[nodiscard]] DeferredCollectives nonblocking() const { return {comm_, rank_, size_, false}; }
  /// The collectives below, each run at every `Request::start`.
  [[nodiscard]] DeferredCollectives persistent() const { return {comm_, rank_, size_, true}; }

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

  void gather(const void* send, std::size_t send_count, const AnyType& send_type, void* receive,
              std::size_t receive_count, const AnyType& receive_type, int root,
              const Options& options = {}) const;

  void gatherv(const void* send, std::size_t send_count, const AnyType& send_type, void* receive,
               Counts counts, Displacements displacements, const AnyType& receive_type, int root,
               const Options& options = {}) const;

  void scatter(const void* send, std::size_t send_count, const AnyType& send_type, void* receive,
               std::size_t receive_count, const AnyType& receive_type, int root,
               const Options& options = {}) const;

  void scatterv(const void* send, Counts counts, Displacements displacements,
                const AnyType& send_type, void* receive, std::size_t receive_count,
                const AnyType& receive_type, int root, const Options& options = {}) const;

  void allgather(const void* send, std::size_t send_count, const AnyType& send_type, void* receive,
                 std::size_t receive_count, const AnyType& receive_type,
                 const Options& options = {}) const;

  void allgatherv(const void* send, std::size_t send_count, const AnyType& send_type, void* receive,
                  Counts counts, Displacements displacements, const AnyType& receive_type,
                  const Options& options = {}) const;

  /// Block r of `send` goes to rank r, and block r of `receive` comes from it.
  void alltoall(const void* send, std::size_t send_count, const AnyType& send_type, void* receive,
                std::size_t receive_count, const AnyType& receive_type,
                const Options& options = {}) const;

  void alltoallv(const void* send, Counts send_counts, Displacements send_displacements,
                 const AnyType& send_type, void* receive, Counts receive_counts,
                 Displacements receive_displacements, const AnyType& receive_type,
                 const Options& options = {}) const;

  /// Returns when all ranks have called it.
  void barrier() const;

 private:
  template <class Arguments>
  [[gnu::visibility("hidden")]] void issue(const char* function, const Arguments& arguments,
                                           const Options& options) const;

  MPI_Comm comm_;
  int rank_;
  int size_;
};

}  // namespace allfold
