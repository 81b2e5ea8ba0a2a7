#pragma once

#include <mpi.h>

#include <array>
#include <cstddef>
#include <cstdlib>
#include <utility>

namespace window_bench {

enum class Flavor { allocate, create };
enum class Sync { fence, pscw, lock };

inline constexpr std::array flavors{std::pair{Flavor::allocate, "allocate"},
                                    std::pair{Flavor::create, "create"}};
inline constexpr std::array syncs{std::pair{Sync::fence, "fence"}, std::pair{Sync::pscw, "pscw"},
                                  std::pair{Sync::lock, "lock"}};

/// The functions under test, by one of their two names.
struct Calls {
  decltype(&MPI_Win_allocate) allocate;
  decltype(&MPI_Win_create) create;
  decltype(&MPI_Win_free) free;
  decltype(&MPI_Win_fence) fence;
  decltype(&MPI_Win_post) post;
  decltype(&MPI_Win_start) start;
  decltype(&MPI_Win_complete) complete;
  decltype(&MPI_Win_wait) wait;
  decltype(&MPI_Win_lock) lock;
  decltype(&MPI_Win_unlock) unlock;
  decltype(&MPI_Put) put;
  decltype(&MPI_Accumulate) accumulate;
  decltype(&MPI_Fetch_and_op) fetch_and_op;
  decltype(&MPI_Compare_and_swap) compare_and_swap;
};

inline const Calls native_calls{
    PMPI_Win_allocate, PMPI_Win_create,   PMPI_Win_free,     PMPI_Win_fence,       PMPI_Win_post,
    PMPI_Win_start,    PMPI_Win_complete, PMPI_Win_wait,     PMPI_Win_lock,        PMPI_Win_unlock,
    PMPI_Put,          PMPI_Accumulate,   PMPI_Fetch_and_op, PMPI_Compare_and_swap};
inline const Calls drop_in_calls{
    MPI_Win_allocate, MPI_Win_create,   MPI_Win_free,     MPI_Win_fence,       MPI_Win_post,
    MPI_Win_start,    MPI_Win_complete, MPI_Win_wait,     MPI_Win_lock,        MPI_Win_unlock,
    MPI_Put,          MPI_Accumulate,   MPI_Fetch_and_op, MPI_Compare_and_swap};

/// A window of two ranks that only one set of calls ever touches.
struct Side {
  /// The widest case spans 32 MiB. The rest is room for an MPI that strides wrongly.
  static constexpr std::size_t capacity = std::size_t{48} << 20;

  Side(const Calls& with, Flavor flavor, bool is_one_way) : calls{with} {
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    peer = 1 - rank;
    is_origin = !is_one_way || rank == 1;
    is_target = !is_one_way || rank == 0;
    MPI_Group world = MPI_GROUP_NULL;
    PMPI_Comm_group(MPI_COMM_WORLD, &world);
    PMPI_Group_incl(world, 1, &peer, &peer_group);
    PMPI_Group_free(&world);
    if (flavor == Flavor::allocate) {
      calls.allocate(capacity, 1, MPI_INFO_NULL, MPI_COMM_WORLD, static_cast<void*>(&base),
                     &window);
    } else {
      base = owned = std::aligned_alloc(4096, capacity);
      calls.create(base, capacity, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    }
  }
  Side(const Side&) = delete;
  Side& operator=(const Side&) = delete;
  ~Side() {
    calls.free(&window);
    PMPI_Group_free(&peer_group);
    std::free(owned);
  }

  /// Before a run of epochs. One fence ends an epoch and begins the next, so the first is here.
  void line_up(Sync sync) const {
    if (sync == Sync::fence) calls.fence(MPI_MODE_NOPRECEDE, window);
    PMPI_Barrier(MPI_COMM_WORLD);
  }

  void open(Sync sync) const {
    if (sync == Sync::pscw && is_target) calls.post(peer_group, 0, window);
    if (sync == Sync::pscw && is_origin) calls.start(peer_group, 0, window);
    if (sync == Sync::lock && is_origin) calls.lock(MPI_LOCK_SHARED, peer, 0, window);
  }

  void close(Sync sync) const {
    if (sync == Sync::fence) calls.fence(0, window);
    if (sync == Sync::pscw && is_origin) calls.complete(window);
    if (sync == Sync::pscw && is_target) calls.wait(window);
    if (sync == Sync::lock && is_origin) calls.unlock(peer, window);
  }

  /// After a run of epochs, so that a target may read its memory.
  void settle(Sync sync) const {
    if (sync == Sync::fence) calls.fence(MPI_MODE_NOSUCCEED, window);
    PMPI_Barrier(MPI_COMM_WORLD);
  }

  Calls calls;
  int rank = 0;
  int peer = 0;
  bool is_origin = true;
  bool is_target = true;
  MPI_Group peer_group = MPI_GROUP_NULL;
  MPI_Win window = MPI_WIN_NULL;
  void* base = nullptr;
  void* owned = nullptr;
};

}  // namespace window_bench
