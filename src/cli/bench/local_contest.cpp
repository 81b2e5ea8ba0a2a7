#include "cli/bench/local_contest.hpp"

#include <algorithm>

#include "core/sizes.hpp"

namespace allfold::cli::bench {
namespace {

class LocalContest final : public Contest {
 public:
  explicit LocalContest(const Workload& work) : work_{work} {}

  bool resize(std::size_t bytes) override {
    // One call on a few bytes is shorter than reading the clock, so several are timed together.
    constexpr std::size_t least_timed = 8192;
    count_ = narrow<int>(bytes / work_.extent);
    in_.resize(bytes * std::clamp<std::size_t>(least_timed / bytes, 1, 128));
    inout_.resize(in_.size());
    return count_ != 0;
  }

  void prepare(Side side, std::size_t seed) override {
    side_ = side;
    first_ = seed;
    left_.write(first_, in_);
    right_.write(first_, inout_);
  }

  std::size_t run(Side side) override {
    const std::size_t step = count_ * work_.extent;
    for (std::size_t at = 0; at < in_.size(); at += step) {
      ALLFOLD_SIDE(Reduce_local)(&in_[at], &inout_[at], count_, work_.type, work_.op);
    }
    return in_.size() / step;
  }

  [[nodiscard]] bool result_is_right() const override { return judge_(first_, inout_, side_); }

 private:
  const Workload& work_;
  Pattern left_ = work_.input(0);
  Pattern right_ = work_.input(1);
  Side side_ = Side::mpi;
  Judge judge_ = work_.judge(0, 1);
  std::vector<std::byte> in_;
  std::vector<std::byte> inout_;
  int count_ = 0;
  std::size_t first_ = 0;
};

}  // namespace

std::unique_ptr<Contest> make_local_contest(const Workload& work) {
  return std::make_unique<LocalContest>(work);
}

}  // namespace allfold::cli::bench
