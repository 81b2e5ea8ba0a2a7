#include "cli/bench/collective_contest.hpp"

#include <algorithm>
#include <array>

#include "allfold/allfold.hpp"

namespace allfold::cli::bench {
namespace {

constexpr int bench_root = 0;

class CollectiveContest final : public Contest {
 public:
  CollectiveContest(Collective kind, const Workload& work, const Options& options,
                    SideCall replacement)
      : kind_{kind}, work_{work}, options_{options}, replacement_{std::move(replacement)} {
    const int rank = world_.rank();
    const bool is_root = rank == bench_root;
    const auto expect = [&](int first, int last) { expected_.push_back(work_.judge(first, last)); };
    switch (kind) {
      case Collective::bcast:
      case Collective::scatter:
        if (!is_root) sent_blocks_ = 0;
        if (!is_root || kind == Collective::scatter) expect(bench_root, bench_root);
        break;
      case Collective::gather:
      case Collective::allgather:
      case Collective::alltoall:
        for (int peer = 0; (is_root || kind != Collective::gather) && peer < world_.size(); ++peer)
          expect(peer, peer);
        break;
      case Collective::scan: expect(0, rank); break;
      case Collective::exscan:
        if (rank != 0) expect(0, rank - 1);
        break;
      default:
        if (is_root || kind != Collective::reduce) expect(0, world_.size() - 1);
    }
    if (traits_of(kind).send.is_divided) {
      sent_blocks_ *= world_.size();
      own_block_ = rank;
    }
  }

  bool resize(std::size_t bytes) override {
    bytes_ = bytes;
    count_ = narrow<int>(bytes / work_.extent);
    for (Buffers& buffers : sides_) {
      buffers.send.resize(bytes * sent_blocks_);
      buffers.receive.resize(bytes * std::max<std::size_t>(1, expected_.size()));
    }
    return count_ != 0;
  }

  void prepare(Side side, std::size_t seed) override {
    first_ = seed;
    side_ = side;
    current_ = &sides_.at(static_cast<std::size_t>(side));
    input_.write(first_, current_->send);
    PMPI_Barrier(MPI_COMM_WORLD);
  }

  std::size_t run(Side side) override {
    auto& [send, receive] = *current_;
    const bool is_bcast = kind_ == Collective::bcast;
    void* out = is_bcast && sent_blocks_ != 0 ? send.data() : receive.data();
    void* in = is_bcast ? out : send.data();
    if (replacement_) {
      replacement_(side, in, out, count_);
    } else if (side == Side::mpi || !(options_.reproducible || options_.error_bound)) {
      call_mpi(kind_, work_, MPI_COMM_WORLD, in, out, count_, side);
    } else {
      call_with_options(in, out);
    }
    return 1;
  }

  [[nodiscard]] bool result_is_right() const override {
    for (std::size_t block = 0; block < expected_.size(); ++block) {
      if (!expected_[block](first_ + own_block_ * count_,
                            std::span{current_->receive}.subspan(block * bytes_, bytes_), side_))
        return false;
    }
    return true;
  }

 private:
  struct Buffers {
    std::vector<std::byte> send;
    std::vector<std::byte> receive;
  };

  void call_with_options(void* in, void* out) const {
    const AnyType type = work_.type;
    switch (kind_) {
      case Collective::allreduce:
        return world_.allreduce(in, out, count_, type, work_.op, options_);
      case Collective::reduce:
        return world_.reduce(in, out, count_, type, work_.op, bench_root, options_);
      case Collective::reduce_scatter:
        return world_.reduce_scatter_block(in, out, count_, type, work_.op, options_);
      case Collective::scan: return world_.scan(in, out, count_, type, work_.op, options_);
      case Collective::exscan: return world_.exscan(in, out, count_, type, work_.op, options_);
      case Collective::bcast: return world_.bcast(out, count_, type, bench_root, options_);
      case Collective::gather:
        return world_.gather(in, count_, type, out, count_, type, bench_root, options_);
      case Collective::scatter:
        return world_.scatter(in, count_, type, out, count_, type, bench_root, options_);
      case Collective::alltoall:
        return world_.alltoall(in, count_, type, out, count_, type, options_);
      default: return world_.allgather(in, count_, type, out, count_, type, options_);
    }
  }

  Collective kind_;
  Workload work_;
  Options options_;
  SideCall replacement_;
  Communicator world_{MPI_COMM_WORLD};
  Pattern input_ = work_.input(world_.rank());
  std::vector<Judge> expected_;  // One for each block that this rank receives.
  std::size_t sent_blocks_ = 1;
  std::size_t own_block_ = 0;
  // An MPI that reads a peer's buffer leaves its lines in the wrong cache. Each side has its own
  // buffers, so that neither pays for the other's last call.
  std::array<Buffers, 2> sides_;
  Side side_ = Side::mpi;
  Buffers* current_ = nullptr;
  std::size_t bytes_ = 0;
  int count_ = 0;
  std::size_t first_ = 0;
};

}  // namespace

int call_mpi(Collective kind, const Workload& work, MPI_Comm comm, const void* in, void* out,
             int count, Side side) {
  const MPI_Datatype type = work.type;
  switch (kind) {
    case Collective::allreduce: return ALLFOLD_SIDE(Allreduce)(in, out, count, type, work.op, comm);
    case Collective::reduce:
      return ALLFOLD_SIDE(Reduce)(in, out, count, type, work.op, bench_root, comm);
    case Collective::reduce_scatter:
      return ALLFOLD_SIDE(Reduce_scatter_block)(in, out, count, type, work.op, comm);
    case Collective::scan: return ALLFOLD_SIDE(Scan)(in, out, count, type, work.op, comm);
    case Collective::exscan: return ALLFOLD_SIDE(Exscan)(in, out, count, type, work.op, comm);
    case Collective::bcast: return ALLFOLD_SIDE(Bcast)(out, count, type, bench_root, comm);
    case Collective::gather:
      return ALLFOLD_SIDE(Gather)(in, count, type, out, count, type, bench_root, comm);
    case Collective::scatter:
      return ALLFOLD_SIDE(Scatter)(in, count, type, out, count, type, bench_root, comm);
    case Collective::alltoall:
      return ALLFOLD_SIDE(Alltoall)(in, count, type, out, count, type, comm);
    default: return ALLFOLD_SIDE(Allgather)(in, count, type, out, count, type, comm);
  }
}

std::unique_ptr<Contest> make_collective_contest(Collective kind, const Workload& work,
                                                 const Options& options, SideCall replacement) {
  return std::make_unique<CollectiveContest>(kind, work, options, std::move(replacement));
}

}  // namespace allfold::cli::bench
