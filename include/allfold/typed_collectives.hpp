#pragma once

#include "allfold/handles.hpp"
#include "allfold/options.hpp"
#include "allfold/spans.hpp"

namespace allfold::detail {

/// The collectives on spans. Each checks the lengths, and gives what the raw form in `Self` gives.
template <class Self>
class TypedCollectives {
 public:
  template <class T, std::size_t N>
  auto allreduce(std::span<T, N> data, const AnyOp& op, const Options& options = {}) const {
    return self().allreduce(MPI_IN_PLACE, data.data(), data.size(), type_of<T>(), op, options);
  }

  template <class T, detail::InputFor<T> In, std::size_t N, std::size_t M>
  auto allreduce(std::span<In, N> send, std::span<T, M> receive, const AnyOp& op,
                 const Options& options = {}) const {
    detail::require_length("allreduce", "receive", receive.size(), send.size());
    return self().allreduce(send.data(), receive.data(), send.size(), type_of<T>(), op, options);
  }

  template <class T, std::size_t N>
  auto reduce(std::span<T, N> data, const AnyOp& op, int root, const Options& options = {}) const {
    return self().reduce(self().rank() == root ? MPI_IN_PLACE : data.data(), data.data(),
                         data.size(), type_of<T>(), op, root, options);
  }

  template <class T, detail::InputFor<T> In, std::size_t N, std::size_t M>
  auto reduce(std::span<In, N> send, std::span<T, M> receive, const AnyOp& op, int root,
              const Options& options = {}) const {
    if (self().rank() == root)
      detail::require_length("reduce", "receive", receive.size(), send.size());
    return self().reduce(send.data(), receive.data(), send.size(), type_of<T>(), op, root, options);
  }

  template <class T, detail::InputFor<T> In, std::size_t N, std::size_t M>
  auto reduce_scatter_block(std::span<In, N> send, std::span<T, M> receive, const AnyOp& op,
                            const Options& options = {}) const {
    detail::require_length("reduce_scatter_block", "send", send.size(), receive.size(),
                           self().size());
    return self().reduce_scatter_block(send.data(), receive.data(), receive.size(), type_of<T>(),
                                       op, options);
  }

  template <class T, detail::InputFor<T> In, std::size_t N, std::size_t M>
  auto reduce_scatter(std::span<In, N> send, std::span<T, M> receive,
                      std::span<const std::size_t> counts, const AnyOp& op,
                      const Options& options = {}) const {
    detail::require_blocks("reduce_scatter", "send", send.size(), counts, self().size());
    detail::require_length("reduce_scatter", "receive", receive.size(), counts[self().rank()]);
    return self().reduce_scatter(send.data(), receive.data(), counts, type_of<T>(), op, options);
  }

  template <class T, std::size_t N>
  auto scan(std::span<T, N> data, const AnyOp& op, const Options& options = {}) const {
    return self().scan(MPI_IN_PLACE, data.data(), data.size(), type_of<T>(), op, options);
  }

  template <class T, detail::InputFor<T> In, std::size_t N, std::size_t M>
  auto scan(std::span<In, N> send, std::span<T, M> receive, const AnyOp& op,
            const Options& options = {}) const {
    detail::require_length("scan", "receive", receive.size(), send.size());
    return self().scan(send.data(), receive.data(), send.size(), type_of<T>(), op, options);
  }

  template <class T, std::size_t N>
  auto exscan(std::span<T, N> data, const AnyOp& op, const Options& options = {}) const {
    return self().exscan(MPI_IN_PLACE, data.data(), data.size(), type_of<T>(), op, options);
  }

  template <class T, detail::InputFor<T> In, std::size_t N, std::size_t M>
  auto exscan(std::span<In, N> send, std::span<T, M> receive, const AnyOp& op,
              const Options& options = {}) const {
    if (self().rank() != 0)
      detail::require_length("exscan", "receive", receive.size(), send.size());
    return self().exscan(send.data(), receive.data(), send.size(), type_of<T>(), op, options);
  }

  template <class T, std::size_t N>
  auto bcast(std::span<T, N> data, int root, const Options& options = {}) const {
    return self().bcast(data.data(), data.size(), type_of<T>(), root, options);
  }

  template <class T, detail::InputFor<T> In, std::size_t N, std::size_t M>
  auto gather(std::span<In, N> send, std::span<T, M> receive, int root,
              const Options& options = {}) const {
    if (self().rank() == root)
      detail::require_length("gather", "receive", receive.size(), send.size(), self().size());
    return self().gather(send.data(), send.size(), type_of<T>(), receive.data(), send.size(),
                         type_of<T>(), root, options);
  }

  template <class T, detail::InputFor<T> In, std::size_t N, std::size_t M>
  auto gatherv(std::span<In, N> send, std::span<T, M> receive, std::span<const std::size_t> counts,
               int root, const Options& options = {}) const {
    if (self().rank() == root)
      detail::require_blocks("gatherv", "receive", receive.size(), counts, self().size());
    return self().gatherv(send.data(), send.size(), type_of<T>(), receive.data(), counts, {},
                          type_of<T>(), root, options);
  }

  template <class T, detail::InputFor<T> In, std::size_t N, std::size_t M>
  auto scatter(std::span<In, N> send, std::span<T, M> receive, int root,
               const Options& options = {}) const {
    if (self().rank() == root)
      detail::require_length("scatter", "send", send.size(), receive.size(), self().size());
    return self().scatter(send.data(), receive.size(), type_of<T>(), receive.data(), receive.size(),
                          type_of<T>(), root, options);
  }

  template <class T, detail::InputFor<T> In, std::size_t N, std::size_t M>
  auto scatterv(std::span<In, N> send, std::span<const std::size_t> counts, std::span<T, M> receive,
                int root, const Options& options = {}) const {
    if (self().rank() == root)
      detail::require_blocks("scatterv", "send", send.size(), counts, self().size());
    return self().scatterv(send.data(), counts, {}, type_of<T>(), receive.data(), receive.size(),
                           type_of<T>(), root, options);
  }

  template <class T, detail::InputFor<T> In, std::size_t N, std::size_t M>
  auto allgather(std::span<In, N> send, std::span<T, M> receive,
                 const Options& options = {}) const {
    detail::require_length("allgather", "receive", receive.size(), send.size(), self().size());
    return self().allgather(send.data(), send.size(), type_of<T>(), receive.data(), send.size(),
                            type_of<T>(), options);
  }

  template <class T, detail::InputFor<T> In, std::size_t N, std::size_t M>
  auto allgatherv(std::span<In, N> send, std::span<T, M> receive,
                  std::span<const std::size_t> counts, const Options& options = {}) const {
    detail::require_blocks("allgatherv", "receive", receive.size(), counts, self().size());
    return self().allgatherv(send.data(), send.size(), type_of<T>(), receive.data(), counts, {},
                             type_of<T>(), options);
  }

  template <class T, std::size_t N>
  auto alltoall(std::span<T, N> data, const Options& options = {}) const {
    const std::size_t count = data.size() / self().size();
    detail::require_length("alltoall", "data", data.size(), count, self().size());
    return self().alltoall(MPI_IN_PLACE, count, type_of<T>(), data.data(), count, type_of<T>(),
                           options);
  }
  template <class T, detail::InputFor<T> In, std::size_t N, std::size_t M>
  auto alltoall(std::span<In, N> send, std::span<T, M> receive, const Options& options = {}) const {
    const std::size_t count = send.size() / self().size();
    detail::require_length("alltoall", "send", send.size(), count, self().size());
    detail::require_length("alltoall", "receive", receive.size(), send.size());
    return self().alltoall(send.data(), count, type_of<T>(), receive.data(), count, type_of<T>(),
                           options);
  }

  template <class T, detail::InputFor<T> In, std::size_t N, std::size_t M>
  auto alltoallv(std::span<In, N> send, std::span<const std::size_t> send_counts,
                 std::span<T, M> receive, std::span<const std::size_t> receive_counts,
                 const Options& options = {}) const {
    detail::require_blocks("alltoallv", "send", send.size(), send_counts, self().size());
    detail::require_blocks("alltoallv", "receive", receive.size(), receive_counts, self().size());
    return self().alltoallv(send.data(), send_counts, {}, type_of<T>(), receive.data(),
                            receive_counts, {}, type_of<T>(), options);
  }

 private:
  friend Self;
  TypedCollectives() = default;

  [[nodiscard]] const Self& self() const { return static_cast<const Self&>(*this); }
};

}  // namespace allfold::detail
