#include "cli/bench/contest.hpp"

#include <algorithm>
#include <array>

#include "allfold/allfold.hpp"
#include "cli/agreement.hpp"
#include "cli/bench/workload.hpp"
#include "core/sizes.hpp"

namespace allfold::cli::bench {
namespace {

const Workload& workload_of(const Case& self) {
  return workload_named(std::string_view{self.name}.substr(self.name.find(' ') + 1));
}

class LocalContest final : public Contest {
 public:
  explicit LocalContest(const Case& self) : work_{workload_of(self)} {}

  bool resize(std::size_t bytes) {
    // One call on a few bytes is shorter than reading the clock, so several are timed together.
    constexpr std::size_t least_timed = 8192;
    count_ = narrow<int>(bytes / work_.extent);
    in_.resize(std::max(bytes, std::min(least_timed, bytes * 128)));
    inout_.resize(in_.size());
    return count_ != 0;
  }

  void prepare(Side /*side*/, std::size_t seed) override {
    first_ = seed;
    left_.write(first_, in_);
    right_.write(first_, inout_);
  }

  std::size_t run(Side side) override {
    const std::size_t step = count_ * work_.extent;
    for (std::size_t at = 0; at < in_.size(); at += step) {
      if (side == Side::mpi) {
        PMPI_Reduce_local(&in_[at], &inout_[at], count_, work_.type, work_.op);
      } else {
        reduce_local(&in_[at], &inout_[at], count_, work_.type, work_.op);
      }
    }
    return in_.size() / step;
  }

  [[nodiscard]] bool result_is_right() const override { return expected_.matches(first_, inout_); }

 private:
  const Workload& work_;
  Pattern left_ = work_.fold(0, 0);
  Pattern right_ = work_.fold(1, 1);
  Pattern expected_ = work_.fold(0, 1);
  std::vector<std::byte> in_;
  std::vector<std::byte> inout_;
  int count_ = 0;
  std::size_t first_ = 0;
};

class AllreduceContest final : public Contest {
 public:
  explicit AllreduceContest(const Case& self) : work_{workload_of(self)} {}

  bool resize(std::size_t bytes) {
    count_ = narrow<int>(bytes / work_.extent);
    for (Buffers& buffers : sides_) {
      buffers.send.resize(bytes);
      buffers.receive.resize(bytes);
    }
    return count_ != 0;
  }

  void prepare(Side side, std::size_t seed) override {
    first_ = seed;
    current_ = &sides_.at(static_cast<std::size_t>(side));
    input_.write(first_, current_->send);
    PMPI_Barrier(MPI_COMM_WORLD);
  }

  std::size_t run(Side side) override {
    auto& [send, receive] = *current_;
    if (side == Side::mpi) {
      PMPI_Allreduce(send.data(), receive.data(), count_, work_.type, work_.op, MPI_COMM_WORLD);
    } else {
      world_.allreduce(send.data(), receive.data(), count_, work_.type, work_.op);
    }
    return 1;
  }

  [[nodiscard]] bool result_is_right() const override {
    return expected_.matches(first_, current_->receive);
  }

 private:
  struct Buffers {
    std::vector<std::byte> send;
    std::vector<std::byte> receive;
  };

  const Workload& work_;
  Communicator world_{MPI_COMM_WORLD};
  Pattern input_ = work_.fold(world_.rank(), world_.rank());
  Pattern expected_ = work_.fold(0, world_.size() - 1);
  // An MPI that reads a peer's buffer leaves its lines in the wrong cache. Each side has its own
  // buffers, so that neither pays for the other's last call.
  std::array<Buffers, 2> sides_;
  Buffers* current_ = nullptr;
  int count_ = 0;
  std::size_t first_ = 0;
};

template <class Kind>
void for_each_size(const Case& self, const std::vector<std::size_t>& sizes,
                   FunctionRef<void(std::size_t, Contest&)> visit) {
  Kind contest{self};
  for (const std::size_t bytes : sizes) {
    bool fits = false;
    all_or_none([&] { fits = contest.resize(bytes); });
    if (fits) visit(bytes, contest);
  }
}

}  // namespace

std::vector<Case> all_cases() {
  return {
      {"allreduce float sum", true, for_each_size<AllreduceContest>},
      {"allreduce double sum", false, for_each_size<AllreduceContest>},
      {"allreduce double_int minloc", true, for_each_size<AllreduceContest>},
      {"reduce_local double_int minloc", false, for_each_size<LocalContest>},
      {"reduce_local short_int minloc", false, for_each_size<LocalContest>},
      {"reduce_local float sum", false, for_each_size<LocalContest>},
      {"reduce_local float min", false, for_each_size<LocalContest>},
      {"reduce_local double max", false, for_each_size<LocalContest>},
      {"reduce_local double prod", false, for_each_size<LocalContest>},
      {"reduce_local int8 sum", false, for_each_size<LocalContest>},
      {"reduce_local int32 max", false, for_each_size<LocalContest>},
      {"reduce_local int64 xor", false, for_each_size<LocalContest>},
  };
}

}  // namespace allfold::cli::bench
