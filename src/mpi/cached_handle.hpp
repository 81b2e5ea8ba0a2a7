#pragma once

#include <atomic>
#include <mutex>

namespace allfold::mpi {

/// Grows whenever MPI ends. With sessions it can start again, and then knows no earlier handle.
inline constinit std::atomic<unsigned> generation{1};

/// Set at the start of MPI_Finalize, if a team was ever made.
inline constinit std::atomic<bool> is_finalizing{false};

/// An MPI object of our own, made at its first use in each generation.
template <class Handle>
class CachedHandle {
 public:
  template <class Create>
  Handle get(const Create& create) {
    if (made_in_ != generation) {
      const std::scoped_lock lock{making_};
      if (made_in_ != generation) {
        handle_ = create();
        made_in_ = generation.load();
      }
    }
    return handle_;
  }

 private:
  std::atomic<unsigned> made_in_{0};
  Handle handle_{};
  std::mutex making_;
};

}  // namespace allfold::mpi
