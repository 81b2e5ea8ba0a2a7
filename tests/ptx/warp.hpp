#pragma once

#include <memory>

#include "launch.hpp"
#include "race_detector.hpp"

namespace allfold::ptx {

/// What the warps of a block share.
struct BlockMemory {
  const Launch& launch;
  const AddressSpace& global;
  Counts& counts;
  std::vector<std::byte> shared;
  RaceDetector races;
};

/// Each lane has its own place in the code. Those that are furthest behind go first, so that lanes
/// meet again after a branch, as they do on a GPU.
class Warp {
 public:
  Warp(BlockMemory& memory, unsigned number);

  void start(Extent block);
  /// Takes up to so many steps. Afterwards the warp has ended, is at a barrier, or can go on.
  void run(unsigned steps);
  [[nodiscard]] bool has_ended() const { return paths_.empty(); }
  /// The barrier of the block at which all lanes are, or null.
  [[nodiscard]] const Instruction* barrier() const { return barrier_; }
  /// For a barrier that combines predicates: whether that of some lane is set.
  [[nodiscard]] bool votes_yes() const;
  void pass_barrier(bool verdict);

 private:
  struct Path {
    std::size_t place;
    Lanes lanes;
    bool waits = false;
  };

  void follow(Path path, unsigned& steps);
  void add_path(Path path);
  [[nodiscard]] Lanes lanes_where(int predicate) const;
  void set(int result, const Row& values, Lanes lanes);
  void regroup(const Instruction& instruction, Lanes lanes);
  /// Gives false if lanes of the mask have yet to come.
  bool try_together(const Instruction& instruction, Lanes lanes);
  void shuffle(const Instruction& instruction, Lanes lanes);
  void access(const Instruction& instruction, Lanes lanes);
  std::byte* locate(const Instruction& instruction, unsigned lane, std::size_t size);

  BlockMemory& memory_;
  const Kernel& kernel_;
  unsigned number_;
  Lanes all_;
  Lanes live_ = 0;
  std::unique_ptr<Row[]> registers_;
  std::vector<std::byte> local_;
  std::vector<Path> paths_;  // Sorted by place.
  const Instruction* barrier_ = nullptr;
  const AddressSpace::Region* recent_ = nullptr;
  std::vector<std::uint64_t> sectors_;
};

template <class Visit>
void for_each_lane(Lanes lanes, const Visit& visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(static_cast<unsigned>(__builtin_ctz(lanes)));
}

}  // namespace allfold::ptx
