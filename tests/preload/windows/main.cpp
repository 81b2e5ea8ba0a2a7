// Each argument names a scenario.
#include <cstdio>
#include <cstring>
#include <map>
#include <string_view>

#include "program.hpp"

namespace window_program {

void check(bool holds, std::source_location where) {
  if (holds) return;
  std::fprintf(stderr, "rank %d: the check at %s:%u failed in %s\n", rank, where.file_name(),
               where.line(), where.function_name());
  MPI_Abort(MPI_COMM_WORLD, 1);
}

Window::Window(int flavor, std::size_t size, MPI_Comm comm)
    : flavor_{flavor}, comm_{comm}, own_(size / sizeof(long double) + 1) {
  const auto bytes = static_cast<MPI_Aint>(size);
  base = own_.data();
  if (flavor == MPI_WIN_FLAVOR_CREATE) {
    if (std::getenv("WINDOWS_ON_ALLOC_MEM") != nullptr)
      MPI_Alloc_mem(bytes + (64 << 10), MPI_INFO_NULL, static_cast<void*>(&base));
    MPI_Win_create(base, bytes, 1, MPI_INFO_NULL, comm, &win);
  } else if (flavor == MPI_WIN_FLAVOR_DYNAMIC) {
    MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &win);
    MPI_Win_attach(win, base, bytes);
    MPI_Get_address(base, &start);
  } else {
    const auto allocate =
        flavor == MPI_WIN_FLAVOR_SHARED ? MPI_Win_allocate_shared : MPI_Win_allocate;
    allocate(bytes, 1, MPI_INFO_NULL, comm, static_cast<void*>(&base), &win);
  }
  std::memset(base, 0, size);
  PMPI_Bcast(&start, 1, MPI_AINT, 0, comm);
}

Window::~Window() {
  MPI_Barrier(comm_);
  if (flavor_ == MPI_WIN_FLAVOR_DYNAMIC) MPI_Win_detach(win, base);
  MPI_Win_free(&win);
  check(win == MPI_WIN_NULL);
  if (flavor_ == MPI_WIN_FLAVOR_CREATE && base != own_.data()) MPI_Free_mem(base);
}

void Window::synchronise_memory() const {
  if (rank != 0) return;
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
  MPI_Win_unlock(0, win);
}

void Window::open(Epoch epoch) const {
  if (epoch == Epoch::fence) {
    MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
  } else if (epoch < Epoch::exclusive_lock) {
    MPI_Group all = MPI_GROUP_NULL;
    MPI_Win_get_group(win, &all);
    MPI_Win_post(all, 0, win);
    MPI_Win_start(all, 0, win);
    MPI_Group_free(&all);
  } else {
    synchronise_memory();
    MPI_Barrier(comm_);
    if (epoch == Epoch::lock_all) MPI_Win_lock_all(0, win);
    if (epoch == Epoch::shared_lock) MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
    if (epoch == Epoch::exclusive_lock) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
  }
}

void Window::close(Epoch epoch) const {
  if (epoch == Epoch::fence) {
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
  } else if (epoch < Epoch::exclusive_lock) {
    MPI_Win_complete(win);
    if (epoch == Epoch::post_and_wait) MPI_Win_wait(win);
    for (int done = 0; epoch == Epoch::post_and_test && done == 0;) MPI_Win_test(win, &done);
  } else {
    if (epoch == Epoch::lock_all) MPI_Win_unlock_all(win);
    if (epoch != Epoch::lock_all) MPI_Win_unlock(0, win);
    MPI_Barrier(comm_);
    synchronise_memory();
  }
}

}  // namespace window_program

int main(int argc, char** argv) {
  using namespace window_program;
  const std::map<std::string_view, void (*)()> scenarios{{"reported", reported_case},
                                                         {"pairs", every_pair_type},
                                                         {"derived", derived_types},
                                                         {"puts", puts_and_gets},
                                                         {"calls", every_call},
                                                         {"flavors", flavor_attributes},
                                                         {"unknown", unknown_windows},
                                                         {"threads", threads},
                                                         {"accesses", bad_accesses},
                                                         {"pointers", bad_pointers},
                                                         {"unaligned", unaligned_window},
                                                         {"requests", requests_with_holes},
                                                         {"locks", locks_of_threads},
                                                         {"polling", polling},
                                                         {"alone", lone_rank},
                                                         {"freed", attributes_while_freed},
                                                         {"handler", unset_error_handler},
                                                         {"crowd", crowd},
                                                         {"contexts", last_contexts},
                                                         {"starved", starved_set_up},
                                                         {"allocated", allocated_sum}};
  const std::string_view first{argv[1]};
  const int level =
      first == "threads" || first == "locks" ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
  int provided = 0;
  MPI_Init_thread(&argc, &argv, level, &provided);
  check(provided >= level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  for (int index = 1; index < argc; ++index) scenarios.at(argv[index])();
  MPI_Finalize();
}
