#include "mpi/packed_move.hpp"

#include "kernels/pack.hpp"
#include "mpi/checked_move.hpp"
#include "mpi/mpich_rules.hpp"
#include "mpi/status.hpp"

namespace allfold::mpi {
namespace {

bool may_split_an_element(const ConstBuffer& buffer) {
  const auto element = buffer.layout->uniform_element();
  return !buffer.size().is_zero() && !buffer.layout->is_packed(buffer.count) &&
         (!element || has_padding(*element));
}

/// One side of a call, with its blocks packed one after another.
class PackedSide {
 public:
  PackedSide(const ConstBuffer& whole, const Shares& shares, int blocks)
      : memory_{whole.size() + Bytes{1}} {
    for (int block = 0, start = 0; block < blocks; ++block) {
      blocks_.push_back(shares.block(whole, block));
      starts.push_back(start);
      start += sizes.emplace_back(narrow<int>(blocks_.back().size().value()));
      kernels::pack(blocks_.back(), Bytes{}, bytes_of(block));
    }
  }

  [[nodiscard]] std::byte* data() const { return memory_.data(); }

  void unpack() const {
    for (std::size_t block = 0; block < blocks_.size(); ++block) {
      const auto& [base, count, layout] = blocks_[block];
      kernels::unpack(bytes_of(block), {const_cast<void*>(base), count, layout}, Bytes{});
    }
  }

  std::vector<int> sizes;
  std::vector<int> starts;

 private:
  [[nodiscard]] std::span<std::byte> bytes_of(std::size_t block) const {
    return memory_.bytes().subspan(starts[block], sizes[block]);
  }

  memory::Allocation memory_;
  std::vector<ConstBuffer> blocks_;
};

int move_packed_sides(const Call& call, const PackedSide& from, const PackedSide& to, bool is_root,
                      MPI_Comm comm) {
  const MPI_Datatype type = MPI_PACKED;
  const int root = call.root;
  switch (call.kind) {
    case Collective::bcast:
      return PMPI_Bcast((is_root ? from : to).data(), (is_root ? from : to).sizes[0], type, root,
                        comm);
    case Collective::gather:
      return call.shares_vary ? PMPI_Gatherv(from.data(), from.sizes[0], type, to.data(),
                                             to.sizes.data(), to.starts.data(), type, root, comm)
                              : PMPI_Gather(from.data(), from.sizes[0], type, to.data(),
                                            to.sizes[0], type, root, comm);
    case Collective::scatter:
      return call.shares_vary ? PMPI_Scatterv(from.data(), from.sizes.data(), from.starts.data(),
                                              type, to.data(), to.sizes[0], type, root, comm)
                              : PMPI_Scatter(from.data(), from.sizes[0], type, to.data(),
                                             to.sizes[0], type, root, comm);
    default:
      return call.shares_vary ? PMPI_Allgatherv(from.data(), from.sizes[0], type, to.data(),
                                                to.sizes.data(), to.starts.data(), type, comm)
                              : PMPI_Allgather(from.data(), from.sizes[0], type, to.data(),
                                               to.sizes[0], type, comm);
  }
}

bool try_move_packed(const Call& call, const CommunicatorState& comm) {
  if ((!may_split_an_element(call.send) && !may_split_an_element(call.receive)) ||
      !std::in_range<int>(std::max(call.send.size(), call.receive.size()).value())) {
    return false;
  }
  const bool is_root = comm.rank() == call.root;
  const bool scatters = call.kind == Collective::scatter && is_root;
  const bool collects =
      call.kind == Collective::allgather || (call.kind == Collective::gather && is_root);
  const PackedSide from{call.send, scatters ? call.shares : Shares{call.send.count},
                        scatters ? comm.size() : 1};
  // Packed too, as it may be longer than what arrives.
  const PackedSide to{call.receive, collects ? call.shares : Shares{call.receive.count},
                      collects ? comm.size() : 1};
  check(move_packed_sides(call, from, to, is_root, comm.handle()));
  if (!(scatters && call.in_place)) to.unpack();
  return true;
}

}  // namespace

void move_natively(const MoveArguments& arguments, const Caller& caller,
                   const CommunicatorState& comm) {
  if (is_mpich && !comm.is_inter() && try_move_packed(CheckedMove{arguments, comm}.call, comm))
    return;
  check((*caller.native)(arguments.send, arguments.receive));
}

}  // namespace allfold::mpi
