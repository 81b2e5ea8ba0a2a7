#pragma once

#include <array>
#include <span>
#include <vector>

#include "core/function_ref.hpp"
#include "rma/window_state.hpp"

namespace allfold::testing {

using mpi::rma::AccumulateCall;
using mpi::rma::Flavor;
using mpi::rma::Owner;

enum class Sync { fence, pscw, lock, lock_all };

inline constexpr std::array every_sync{Sync::fence, Sync::pscw, Sync::lock, Sync::lock_all};

int world_rank();
int world_size();
bool world_is_one_node();

/// A window of the world with a displacement unit of 1, used as the drop-in would use it.
class DrivenWindow {
 public:
  /// `memory` is the window's if the flavour takes any. Otherwise only its size counts.
  DrivenWindow(Owner owner, Flavor flavor, std::span<std::byte> memory);
  DrivenWindow(const DrivenWindow&) = delete;
  DrivenWindow& operator=(const DrivenWindow&) = delete;
  ~DrivenWindow();

  /// False if the MPI itself cannot make such a window.
  [[nodiscard]] bool exists() const { return state_ != nullptr; }
  [[nodiscard]] Owner owner() const { return owner_; }
  [[nodiscard]] std::span<std::byte> memory() const { return memory_; }

  /// Makes the MPI's own call if the engine forwards. The displacement is from the window's start.
  void perform(AccumulateCall access);
  /// Collective. Before and after it, a rank may use its own memory. Under `Sync::lock`, `body` may
  /// access only `target`; otherwise every rank is the origin and target of every other.
  void epoch(Sync sync, int target, FunctionRef<void()> body);
  void flush(int target) { state_->flush(target); }

 private:
  Owner owner_;
  Flavor flavor_;
  MPI_Group everyone_ = MPI_GROUP_NULL;
  std::span<std::byte> memory_;
  std::vector<std::int64_t> starts_;
  std::unique_ptr<mpi::rma::WindowState> state_;
};

/// Runs `test` on a window of each owner and flavour.
void on_every_window(std::size_t size, FunctionRef<void(DrivenWindow&)> test);

}  // namespace allfold::testing
