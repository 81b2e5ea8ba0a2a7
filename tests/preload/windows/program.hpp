#pragma once

#include <mpi.h>

#include <array>
#include <cstddef>
#include <source_location>
#include <vector>

/// An MPI program for two ranks or more that knows nothing of Allfold.
namespace window_program {

inline int rank = 0;
inline int ranks = 0;

/// Ends the job unless `holds`.
void check(bool holds, std::source_location where = std::source_location::current());

inline constexpr std::array flavors{MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_ALLOCATE,
                                    MPI_WIN_FLAVOR_SHARED, MPI_WIN_FLAVOR_DYNAMIC};

enum class Epoch { fence, post_and_wait, post_and_test, exclusive_lock, shared_lock, lock_all };
inline constexpr std::array epochs{Epoch::fence,         Epoch::post_and_wait,
                                   Epoch::post_and_test, Epoch::exclusive_lock,
                                   Epoch::shared_lock,   Epoch::lock_all};

/// Zeroed memory of any flavour on every rank. Rank 0 is the target, and displacements are bytes.
class Window {
 public:
  Window(int flavor, std::size_t size, MPI_Comm comm = MPI_COMM_WORLD);
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  ~Window();

  /// Collective. The target's stores before `open` and its loads after `close` are safe.
  void open(Epoch epoch) const;
  void close(Epoch epoch) const;

  template <class T>
  [[nodiscard]] T* cells() const {
    return static_cast<T*>(base);
  }

  MPI_Win win = MPI_WIN_NULL;
  void* base = nullptr;
  MPI_Aint start = 0;  ///< The displacement of the target's first byte.

 private:
  void synchronise_memory() const;

  int flavor_;
  MPI_Comm comm_;
  std::vector<long double> own_;
};

/// All ranks add to the window's first cell, whose type Allfold serves wherever it can.
void check_sum(MPI_Win win, const short& cell);

void reported_case();
void every_pair_type();
void derived_types();
void unaligned_window();
void puts_and_gets();
void every_call();
void flavor_attributes();
void unknown_windows();
void threads();
void bad_accesses();
void bad_pointers();
void requests_with_holes();
void locks_of_threads();
void polling();
void lone_rank();
void attributes_while_freed();
void unset_error_handler();
void crowd();
void last_contexts();
void starved_set_up();
void allocated_sum();

}  // namespace window_program
