// Random nonblocking and persistent calls through MPI's own names, against a plain fold.
#include <gtest/gtest.h>

#include <numeric>

#include "modelled_calls.hpp"
#include "mpi/native_call.hpp"

namespace allfold::testing {
namespace {

/// A random reduction that can be issued in either form, and run again.
class Repeatable : public ModelledFold {
 public:
  Repeatable(std::uint64_t seed, MPI_Comm comm)
      : ModelledFold{seed, comm, seed % 4 == 0 ? 18 : 10}, comm_{comm} {
    const int count = counts_[rank_];
    const bool scatters = kind_ == Collective::reduce_scatter;
    input_ = source().get(0, scatters ? std::reduce(counts_.begin(), counts_.end()) : count);
    if (receive_) output_ = receive_->actual.get(0, count);
  }

  void spoil_input() const { source().put(Packed(input_.size(), std::byte{1})); }
  void restore() const {
    if (receive_) receive_->actual.put(output_);
    source().put(input_);
  }

  [[nodiscard]] MPI_Request start() const {
    return issue(MPI_Iallreduce, MPI_Ireduce, MPI_Ireduce_scatter, MPI_Ireduce_scatter_block,
                 MPI_Iscan, MPI_Iexscan);
  }

  [[nodiscard]] MPI_Request make_persistent() const {
    return issue(ALLFOLD_PERSISTENT(MPI, Allreduce), ALLFOLD_PERSISTENT(MPI, Reduce),
                 ALLFOLD_PERSISTENT(MPI, Reduce_scatter),
                 ALLFOLD_PERSISTENT(MPI, Reduce_scatter_block), ALLFOLD_PERSISTENT(MPI, Scan),
                 ALLFOLD_PERSISTENT(MPI, Exscan), MPI_INFO_NULL);
  }

 private:
  [[nodiscard]] const ModelledBuffer& source() const {
    return (in_place_ ? receive_ : send_).value().actual;  // NOLINT(*-optional-access)
  }

  [[nodiscard]] MPI_Request issue(auto allreduce, auto reduce, auto scatter, auto scatter_block,
                                  auto scan, auto exscan, auto... info) const {
    const mpi::ReductionArguments given = arguments();
    const auto call = [&](auto function, auto amount, auto... root) {
      MPI_Request request = MPI_REQUEST_NULL;
      function(given.send, given.receive, amount, given.type.handle, given.op.handle, root...,
               comm_, info..., &request);
      return request;
    };
    if (varies_) return call(scatter, counts_.data());
    if (kind_ == Collective::reduce) return call(reduce, counts_[0], root_);
    if (kind_ == Collective::reduce_scatter) return call(scatter_block, counts_[0]);
    if (kind_ == Collective::allreduce) return call(allreduce, counts_[0]);
    return call(kind_ == Collective::scan ? scan : exscan, counts_[0]);
  }

  MPI_Comm comm_;
  Packed input_;
  Packed output_;
};

/// Completes `request` with the function number `way` of the family, behind a null request.
void complete(MPI_Request& request, std::uint64_t way) {
  std::array requests{MPI_REQUEST_NULL, request};
  MPI_Request* both = requests.data();
  std::array<MPI_Status, 2> statuses{};
  MPI_Status* status = statuses.data();
  std::array<int, 2> indices{};
  for (int done = 0; done == 0;) {
    switch (way) {
      case 0: done = MPI_Wait(&both[1], status) + 1; break;
      case 1: done = MPI_Waitall(2, both, status) + 1; break;
      case 2: done = MPI_Waitany(2, both, indices.data(), status) + 1; break;
      case 3: MPI_Waitsome(2, both, &done, indices.data(), status); break;
      case 4: MPI_Test(&both[1], &done, status); break;
      case 5: MPI_Testall(2, both, &done, status); break;
      case 6: MPI_Testany(2, both, indices.data(), &done, status); break;
      case 7: MPI_Testsome(2, both, &done, indices.data(), status); break;
      default: MPI_Request_get_status(both[1], &done, status);
    }
  }
  request = both[1];
}

void check_random_requests(std::uint64_t first_seed, std::uint64_t seeds, bool is_persistent) {
  const Communicators communicators;
  MPI_Barrier(communicators.pick(2));  // The last stays too young to be served.
  int ranks = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  // With more ranks than cores, every step of the MPI's own collectives takes a time slice.
  if (ranks > 2) seeds /= 8;
  for (std::uint64_t seed = first_seed; seed < first_seed + seeds; ++seed) {
    const Repeatable fold{seed, communicators.pick(seed / 4)};
    SCOPED_TRACE(fold.description());
    if (is_persistent) fold.spoil_input();
    MPI_Request request = is_persistent ? fold.make_persistent() : fold.start();
    for (std::uint64_t round = 0; round < (is_persistent ? 2 : 1); ++round) {
      if (is_persistent) {
        fold.restore();
        std::ignore = round == 0 ? MPI_Start(&request) : MPI_Startall(1, &request);
      }
      complete(request, (seed + round) % 9);
      ASSERT_TRUE(fold.is_right());
      MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    if (is_persistent) MPI_Request_free(&request);
  }
}

TEST(RandomRequests, NonblockingOnesMatchAPlainFold) { check_random_requests(0, 300, false); }

TEST(RandomRequests, PersistentOnesMatchAPlainFold) { check_random_requests(1000, 160, true); }

}  // namespace
}  // namespace allfold::testing
