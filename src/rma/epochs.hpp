#pragma once

#include <atomic>
#include <vector>

#include "rma/peers.hpp"

namespace allfold::mpi::rma {

enum class Mode : std::uint8_t { none, fence, start, lock };

/// Which epochs this rank has open. The `begin` and `end` functions only keep the record.
class Epochs {
 public:
  explicit Epochs(const Peers& peers);

  /// How `target` may be accessed now.
  [[nodiscard]] Mode mode_for(int target) const {
    const Mode own = targets_[target].mode.load(std::memory_order_relaxed);
    return own != Mode::none ? own : all_.load(std::memory_order_relaxed);
  }

  [[nodiscard]] bool is_fenced() const { return all_ == Mode::fence; }
  [[nodiscard]] bool is_started() const { return is_started_; }
  [[nodiscard]] bool is_posted() const { return is_posted_; }
  [[nodiscard]] bool locks_all() const { return all_ == Mode::lock; }
  [[nodiscard]] bool locks(int target) const { return targets_[target].mode == Mode::lock; }
  [[nodiscard]] bool locks_any() const;
  [[nodiscard]] bool locks_exclusively(int target) const { return targets_[target].is_exclusive; }
  /// Whether the caller said that no lock need be taken.
  [[nodiscard]] bool skips_lock(int target) const { return targets_[target].skips_lock; }
  [[nodiscard]] bool skips_all_locks() const { return skips_all_locks_; }

  /// The groups of the last start and post.
  [[nodiscard]] const std::vector<int>& started() const { return started_; }
  [[nodiscard]] const std::vector<int>& posted() const { return posted_; }
  [[nodiscard]] std::uint64_t starts_to(int target) const { return targets_[target].starts; }

  /// Whether the target is known to have opened the present epoch too.
  [[nodiscard]] bool is_confirmed(int target) const {
    return targets_[target].confirmed.load(std::memory_order_relaxed) == serial_;
  }
  void confirm(int target) { targets_[target].confirmed.store(serial_, std::memory_order_relaxed); }

  /// These two throw if the group has a process that the window has not.
  void name_targets(MPI_Group group) { translate(group, started_); }
  void name_origins(MPI_Group group) { translate(group, posted_); }

  void pass_fence(bool opens);
  void begin_start();
  void end_start();
  void set_posted(bool is_posted) { is_posted_ = is_posted; }
  void begin_lock(int target, bool is_exclusive, bool skips_lock);
  void end_lock(int target) { targets_[target].mode.store(Mode::none, std::memory_order_relaxed); }
  void begin_lock_all(bool skips_locks);
  void end_lock_all() { all_.store(Mode::none, std::memory_order_relaxed); }

 private:
  struct Target {
    std::atomic<Mode> mode = Mode::none;
    bool is_exclusive = false;
    bool skips_lock = false;
    std::atomic<std::uint64_t> confirmed = 0;
    std::uint64_t starts = 0;
  };

  void translate(MPI_Group group, std::vector<int>& ranks) const;
  void end_fence() {
    if (all_.load(std::memory_order_relaxed) == Mode::fence)
      all_.store(Mode::none, std::memory_order_relaxed);
  }

  MPI_Group group_;
  std::vector<int> numbers_;
  std::vector<Target> targets_;
  std::vector<int> started_;
  std::vector<int> posted_;
  std::atomic<Mode> all_ = Mode::none;
  std::uint64_t serial_ = 1;  // Of epochs that have several targets.
  bool is_started_ = false;
  bool is_posted_ = false;
  bool skips_all_locks_ = false;
};

}  // namespace allfold::mpi::rma
