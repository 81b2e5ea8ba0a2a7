#pragma once

#include "allfold/handles.hpp"
#include "allfold/spans.hpp"

namespace allfold {

/// Allfold's collectives on an MPI intracommunicator.
///
/// This is a cheap view: making, copying and destroying one is local. The first collective sets up
/// shared memory, which lives until the MPI communicator is freed. Each collective has a typed form
/// on spans, and a raw form with MPI's arguments, `MPI_IN_PLACE` included, and 64-bit counts.
class ALLFOLD_API Communicator {
 public:
  explicit Communicator(MPI_Comm comm);

  [[nodiscard]] MPI_Comm handle() const { return comm_; }
  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }

  /// Combines all ranks' items in rank order. Every rank gets the same bits.
  void allreduce(const void* send, void* receive, std::size_t count, const AnyType& type,
                 const AnyOp& op) const;

  template <class T, std::size_t N>
  void allreduce(std::span<T, N> data, AnyOp op) const {
    allreduce(MPI_IN_PLACE, data.data(), data.size(), type_of<T>(), op);
  }

  template <class T, detail::InputFor<T> In, std::size_t N, std::size_t M>
  void allreduce(std::span<In, N> send, std::span<T, M> receive, AnyOp op) const {
    detail::require_length("allreduce", "receive", receive.size(), send.size());
    allreduce(send.data(), receive.data(), send.size(), type_of<T>(), op);
  }

 private:
  MPI_Comm comm_;
  int rank_;
  int size_;
};

}  // namespace allfold
