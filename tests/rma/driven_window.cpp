#include "driven_window.hpp"

#include <gtest/gtest.h>

#include "allfold/error.hpp"
#include "mpi/communicator_state.hpp"
#include "support/guarded_memory.hpp"

namespace allfold::testing {
namespace {

bool mpi_refuses(Flavor flavor, std::span<std::byte> memory, MPI_Comm comm) {
  MPI_Win window = MPI_WIN_NULL;
  int status = MPI_SUCCESS;
  if (flavor == Flavor::dynamic) status = PMPI_Win_create_dynamic(MPI_INFO_NULL, comm, &window);
  if (flavor == Flavor::create)
    status = PMPI_Win_create(memory.data(), std::ssize(memory), 1, MPI_INFO_NULL, comm, &window);
  if (window != MPI_WIN_NULL) PMPI_Win_free(&window);
  return status != MPI_SUCCESS;
}

int perform_natively(const AccumulateCall& access, MPI_Win window) {
  const auto count = [](const mpi::rma::Items& items) { return static_cast<int>(items.count); };
  const auto& [kind, op, origin, from, target, at, to, result, back, compare, locally] = access;
  switch (kind) {
    case AccumulateCall::Kind::accumulate:
      return PMPI_Accumulate(origin, count(from), from.type.handle, target, at, count(to),
                             to.type.handle, op.handle, window);
    case AccumulateCall::Kind::get_accumulate:
      return PMPI_Get_accumulate(origin, count(from), from.type.handle, result, count(back),
                                 back.type.handle, target, at, count(to), to.type.handle, op.handle,
                                 window);
    case AccumulateCall::Kind::fetch_and_op:
      return PMPI_Fetch_and_op(origin, result, to.type.handle, target, at, op.handle, window);
    default:
      return PMPI_Compare_and_swap(origin, compare, result, to.type.handle, target, at, window);
  }
}

}  // namespace

int world_rank() { return mpi::CommunicatorState::of(MPI_COMM_WORLD).rank(); }
int world_size() { return mpi::CommunicatorState::of(MPI_COMM_WORLD).size(); }
bool world_is_one_node() { return std::getenv("ALLFOLD_PRETEND_NODES") == nullptr; }

DrivenWindow::DrivenWindow(Owner owner, Flavor flavor, std::span<std::byte> memory)
    : owner_{owner}, flavor_{flavor}, memory_{memory}, starts_(world_size()) {
  static MPI_Comm returns_errors = [] {
    MPI_Comm copy = MPI_COMM_NULL;
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    MPI_Comm_set_errhandler(copy, MPI_ERRORS_RETURN);
    return copy;
  }();
  MPI_Comm_group(returns_errors, &everyone_);
  const bool is_dynamic = flavor == Flavor::dynamic;
  try {
    state_ = mpi::rma::WindowState::create({owner, flavor, returns_errors,
                                            flavor == Flavor::create ? memory.data() : nullptr,
                                            is_dynamic ? 0 : std::ssize(memory), 1});
  } catch (const Error&) {
    if (owner == Owner::program && mpi_refuses(flavor, memory, returns_errors)) return;
    throw;
  }
  if (is_dynamic) {
    state_->attach(memory.data(), std::ssize(memory));
    const auto start = reinterpret_cast<std::int64_t>(memory.data());
    MPI_Allgather(&start, 1, MPI_INT64_T, starts_.data(), 1, MPI_INT64_T, MPI_COMM_WORLD);
  } else {
    memory_ = {static_cast<std::byte*>(state_->base()), memory.size()};
  }
}

DrivenWindow::~DrivenWindow() {
  MPI_Group_free(&everyone_);
  if (!state_ || std::uncaught_exceptions() > 0) return;
  if (flavor_ == Flavor::dynamic) state_->detach(memory_.data());
  state_->free();
}

void DrivenWindow::perform(AccumulateCall access) {
  access.displacement += starts_.at(access.target);
  if (state_->perform(access) == mpi::Reason::served) return;
  ASSERT_EQ(owner_, Owner::program) << "the library's own window forwarded a call";
  ASSERT_EQ(perform_natively(access, state_->handle()), MPI_SUCCESS);
}

void DrivenWindow::epoch(Sync sync, int target, FunctionRef<void()> body) {
  const bool is_passive = sync == Sync::lock || sync == Sync::lock_all;
  if (is_passive) MPI_Barrier(MPI_COMM_WORLD);
  switch (sync) {
    case Sync::fence:
      state_->fence(0);
      body();
      state_->fence(0);
      break;
    case Sync::pscw:
      state_->post(everyone_, 0);
      state_->start(everyone_, 0);
      body();
      state_->complete();
      state_->wait();
      break;
    case Sync::lock:
      state_->lock(MPI_LOCK_SHARED, target, 0);
      body();
      state_->unlock(target);
      break;
    case Sync::lock_all:
      state_->lock_all(0);
      body();
      state_->unlock_all();
      break;
  }
  if (is_passive) MPI_Barrier(MPI_COMM_WORLD);
}

void on_every_window(std::size_t size, FunctionRef<void(DrivenWindow&)> test) {
  struct Kind {
    Owner owner;
    Flavor flavor;
    const char* name;
  };
  const GuardedMemory memory{size};
  for (const auto& [owner, flavor, name] :
       {Kind{Owner::library, Flavor::allocate, "the library's, allocated"},
        Kind{Owner::library, Flavor::create, "the library's, created"},
        Kind{Owner::program, Flavor::allocate, "the program's, allocated"},
        Kind{Owner::program, Flavor::create, "the program's, created"},
        Kind{Owner::program, Flavor::allocate_shared, "the program's, shared"},
        Kind{Owner::program, Flavor::dynamic, "the program's, dynamic"}}) {
    SCOPED_TRACE(name);
    DrivenWindow window{owner, flavor, memory.bytes()};
    if (window.exists()) test(window);
  }
}

}  // namespace allfold::testing
