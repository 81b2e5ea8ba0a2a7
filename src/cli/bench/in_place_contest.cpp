#include <array>

#include "cli/bench/collective_contest.hpp"

namespace allfold::cli::bench {
namespace {

class InPlaceContest final : public Contest {
 public:
  InPlaceContest(const Workload& work, bool is_shared) : work_{work}, is_shared_{is_shared} {}

  bool resize(std::size_t bytes) override {
    bytes_ = bytes;
    for (const Side side : {Side::mpi, Side::allfold}) {
      void* memory = nullptr;
      (is_shared_ && side == Side::allfold ? MPI_Alloc_mem : PMPI_Alloc_mem)(
          narrow<MPI_Aint>(bytes), MPI_INFO_NULL, static_cast<void*>(&memory));
      buffers_.at(static_cast<std::size_t>(side)).reset(static_cast<std::byte*>(memory));
    }
    return bytes >= work_.extent;
  }

  void prepare(Side side, std::size_t seed) override {
    side_ = side;
    first_ = seed;
    input_.write(first_, current());
    PMPI_Barrier(MPI_COMM_WORLD);
  }

  std::size_t run(Side side) override {
    call_mpi(Collective::allreduce, work_, MPI_COMM_WORLD, MPI_IN_PLACE, current().data(),
             narrow<int>(bytes_ / work_.extent), side);
    return 1;
  }

  [[nodiscard]] bool result_is_right() const override { return judge_(first_, current(), side_); }

 private:
  struct Free {
    void operator()(std::byte* memory) const { MPI_Free_mem(memory); }
  };

  static int ask_world(int (*question)(MPI_Comm, int*)) {
    int answer = 0;
    return question(MPI_COMM_WORLD, &answer), answer;
  }

  [[nodiscard]] std::span<std::byte> current() const {
    return {buffers_.at(static_cast<std::size_t>(side_)).get(), bytes_};
  }

  const Workload& work_;
  bool is_shared_;
  Pattern input_ = work_.input(ask_world(PMPI_Comm_rank));
  Judge judge_ = work_.judge(0, ask_world(PMPI_Comm_size) - 1);
  std::array<std::unique_ptr<std::byte, Free>, 2> buffers_;
  std::size_t bytes_ = 0;
  std::size_t first_ = 0;
  Side side_ = Side::mpi;
};

}  // namespace

std::unique_ptr<Contest> make_in_place_contest(const Workload& work, bool is_shared) {
  return std::make_unique<InPlaceContest>(work, is_shared);
}

}  // namespace allfold::cli::bench
