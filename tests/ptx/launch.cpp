#include <algorithm>
#include <list>
#include <random>
#include <ranges>

#include "warp.hpp"

namespace allfold::ptx {
namespace {

/// Several blocks take turns of random length, so that one may find another unfinished.
constexpr std::size_t resident_blocks = 3;
constexpr unsigned longest_turn = 2000;

class Block {
 public:
  Block(const Launch& launch, const AddressSpace& global, Counts& counts)
      : memory_{launch, global, counts,
                std::vector<std::byte>(launch.kernel->shared_size + launch.dynamic_shared_size),
                RaceDetector{memory_.shared.size()}} {
    for (unsigned first = 0; first < launch.block.x * launch.block.y; first += warp_size)
      warps_.emplace_back(memory_, first / warp_size);
  }

  void start(Extent position) {
    std::ranges::fill(memory_.shared, std::byte{0xa5});
    memory_.races.block_barrier();
    for (Warp& warp : warps_) warp.start(position);
  }

  /// Gives whether the block has ended.
  bool take_turn(unsigned steps) {
    for (Warp& warp : warps_) warp.run(steps);
    const auto can_go_on = [](const Warp& warp) {
      return !warp.has_ended() && warp.barrier() == nullptr;
    };
    if (std::ranges::any_of(warps_, can_go_on)) return false;
    const Instruction* barrier = std::ranges::max(warps_ | barriers);
    if (barrier == nullptr) return true;
    if (std::ranges::min(warps_ | barriers) != barrier)
      throw Fault{fmt::format("a divergent barrier: not all warps come to {}", barrier->text)};
    const bool verdict = std::ranges::any_of(warps_, &Warp::votes_yes);
    for (Warp& warp : warps_) warp.pass_barrier(verdict);
    memory_.races.block_barrier();
    return false;
  }

 private:
  static constexpr auto barriers = std::views::transform(&Warp::barrier);

  BlockMemory memory_;
  std::vector<Warp> warps_;
};

}  // namespace

void run(const Launch& launch, const AddressSpace& memory, Controls& controls) try {
  ++controls.counts.launches;
  const std::uint64_t total = std::uint64_t{launch.grid.x} * launch.grid.y;
  std::uint64_t started = 0;
  const auto start_next = [&](Block& block) {
    if (started == total) return false;
    block.start({static_cast<unsigned>(started % launch.grid.x),
                 static_cast<unsigned>(started / launch.grid.x)});
    ++started;
    return true;
  };
  std::list<Block> blocks;
  while (started < total && blocks.size() < (controls.runs_blocks_in_order ? 1 : resident_blocks))
    start_next(blocks.emplace_back(launch, memory, controls.counts));
  std::minstd_rand random{total};
  while (!blocks.empty()) {
    for (auto block = blocks.begin(); block != blocks.end();) {
      const bool sits_out = random() % 2 == 0;
      const bool has_ended =
          !sits_out && block->take_turn(1 + static_cast<unsigned>(random() % longest_turn));
      block = has_ended && !start_next(*block) ? blocks.erase(block) : std::next(block);
    }
  }
} catch (const Fault& fault) {
  throw Fault{fmt::format("{}, in {}", fault.what(), launch.kernel->name)};
}

}  // namespace allfold::ptx
