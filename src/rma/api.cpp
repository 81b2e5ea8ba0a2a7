#include <algorithm>
#include <cstring>
#include <exception>

#include "allfold/window.hpp"
#include "core/sizes.hpp"
#include "mpi/status.hpp"
#include "rma/window_state.hpp"

namespace allfold {

/// What a window and its epochs share. The last of them to go frees it.
struct detail::WindowCore {
  WindowCore(const Communicator& comm, mpi::rma::Flavor flavor, void* base, Bytes size,
             std::size_t item_size)
      : ranks{comm.size()} {
    mpi::require_world();
    state =
        mpi::rma::WindowState::create({mpi::rma::Owner::library, flavor, comm.handle(), base,
                                       to_offset(size).value(), narrow<std::int64_t>(item_size)});
    bytes = {static_cast<std::byte*>(state->base()), size.value()};
    mpi::check(PMPI_Comm_group(comm.handle(), &group));
  }
  WindowCore(const WindowCore&) = delete;
  WindowCore& operator=(const WindowCore&) = delete;

  ~WindowCore() {
    if (!mpi::world_is_running()) return;
    PMPI_Group_free(&group);
    // The other ranks may never come, and then the exception would never reach its handler.
    if (!state || std::uncaught_exceptions() > exceptions_at_birth) return;
    try {
      state->free();
    } catch (...) {  // NOLINT(bugprone-empty-catch): only `free` can report an error.
    }
  }

  std::unique_ptr<mpi::rma::WindowState> state;
  std::span<std::byte> bytes;
  MPI_Group group = MPI_GROUP_NULL;
  int ranks;
  int exceptions_at_birth = std::uncaught_exceptions();
  /// MPI's fences do not pair up, so the engine cannot know.
  bool is_fenced = false;
};

namespace {

using detail::WindowCore;

WindowCore& usable(const std::shared_ptr<WindowCore>& core) {
  if (!core) fail(ErrorCode::invalid_argument, "the window was freed or moved from");
  return *core;
}

/// Makes the call that opens an epoch, and gives the epoch's share of the window.
template <class Open>
std::shared_ptr<WindowCore> open_epoch(const char* function,
                                       const std::shared_ptr<WindowCore>& core, const Open& open) {
  named(function, [&] {
    if (usable(core).is_fenced) fail(ErrorCode::wrong_epoch, "a fence's epoch is still open");
    mpi::require_world();
    open(*core->state);
  });
  return core;
}

class PeerGroup {
 public:
  PeerGroup(const WindowCore& core, std::vector<int> peers) {
    std::ranges::sort(peers);
    for (const int peer : peers) {
      if (peer < 0 || peer >= core.ranks)
        fail(ErrorCode::invalid_rank, "rank {} is listed, but there are {} ranks", peer,
             core.ranks);
    }
    if (const auto twice = std::ranges::adjacent_find(peers); twice != peers.end())
      fail(ErrorCode::invalid_rank, "rank {} is listed twice", *twice);
    if (!peers.empty())
      mpi::check(PMPI_Group_incl(core.group, narrow<int>(peers.size()), peers.data(), &handle_));
  }
  PeerGroup(const PeerGroup&) = delete;
  PeerGroup& operator=(const PeerGroup&) = delete;
  ~PeerGroup() {
    if (handle_ != MPI_GROUP_EMPTY) PMPI_Group_free(&handle_);
  }

  [[nodiscard]] MPI_Group handle() const { return handle_; }

 private:
  MPI_Group handle_ = MPI_GROUP_EMPTY;
};

mpi::rma::Items window_items(std::size_t count, const AnyType& type) {
  return {narrow<std::int64_t>(count, "a count"), type};
}

/// The library's own windows serve every call.
void serve_access(const std::shared_ptr<WindowCore>& core, const mpi::rma::AccumulateCall& access) {
  std::ignore = usable(core).state->perform(access);
}

/// Doubles the filled part at each step, so that a long array takes few copies.
void fill_with(std::span<std::byte> items, const void* item, std::size_t item_size) {
  if (items.empty()) return;
  std::memcpy(items.data(), item, item_size);
  for (std::size_t done = item_size; done < items.size(); done *= 2)
    std::memcpy(&items[done], items.data(), std::min(done, items.size() - done));
}

}  // namespace

Epoch::Epoch(std::shared_ptr<WindowCore> core, Kind kind, int target)
    : core_{std::move(core)}, kind_{kind}, target_{target} {}

Epoch::Epoch(Epoch&& other) noexcept = default;

Epoch::~Epoch() noexcept(false) {
  try {
    close();
  } catch (...) {
    if (std::uncaught_exceptions() == 0) throw;
  }
}

void Epoch::close() {
  const std::shared_ptr<WindowCore> core = std::move(core_);
  if (!core) return;
  named("closing an epoch", [&] {
    mpi::require_world();
    switch (kind_) {
      case Kind::fence:
        core->is_fenced = false;
        core->state->fence(MPI_MODE_NOSUCCEED);
        break;
      case Kind::post: core->state->wait(); break;
      case Kind::start: core->state->complete(); break;
      case Kind::lock: core->state->unlock(target_); break;
      case Kind::lock_all: core->state->unlock_all(); break;
    }
  });
}

namespace detail {

RawWindow::RawWindow(const Communicator& comm, std::size_t count, std::size_t item_size,
                     const void* initial) {
  named("Window", [&] {
    core_ = std::make_shared<WindowCore>(comm, mpi::rma::Flavor::allocate, nullptr,
                                         Count{count} * Bytes{item_size}, item_size);
    fill_with(core_->bytes, initial, item_size);
    // No origin may take a lock and get ahead of the filling.
    mpi::check(PMPI_Barrier(comm.handle()));
  });
}

RawWindow::RawWindow(const Communicator& comm, void* base, std::size_t count,
                     std::size_t item_size) {
  named("Window", [&] {
    core_ = std::make_shared<WindowCore>(comm, mpi::rma::Flavor::create, base,
                                         Count{count} * Bytes{item_size}, item_size);
  });
}

std::span<std::byte> RawWindow::bytes() const {
  return core_ ? core_->bytes : std::span<std::byte>{};
}

void RawWindow::free() {
  if (!core_) return;
  named("free", [&] {
    if (core_.use_count() > 1)
      fail(ErrorCode::wrong_epoch, "{} of the window's epochs are open", core_.use_count() - 1);
    mpi::require_world();
    const auto state = std::move(core_->state);
    core_.reset();
    state->free();
  });
}

Epoch RawWindow::fence() {
  const auto open = [&](auto& state) {
    state.fence(MPI_MODE_NOPRECEDE);
    core_->is_fenced = true;
  };
  return {open_epoch("fence", core_, open), Epoch::Kind::fence};
}

Epoch RawWindow::post(const std::vector<int>& origins) {
  const auto open = [&](auto& state) { state.post(PeerGroup{*core_, origins}.handle(), 0); };
  return {open_epoch("post", core_, open), Epoch::Kind::post};
}

Epoch RawWindow::start(const std::vector<int>& targets) {
  const auto open = [&](auto& state) { state.start(PeerGroup{*core_, targets}.handle(), 0); };
  return {open_epoch("start", core_, open), Epoch::Kind::start};
}

Epoch RawWindow::lock(int target, Lock kind) {
  const int type = kind == Lock::shared ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE;
  const auto open = [&](auto& state) { state.lock(type, target, 0); };
  return {open_epoch("lock", core_, open), Epoch::Kind::lock, target};
}

Epoch RawWindow::lock_all() {
  const auto open = [](auto& state) { state.lock_all(0); };
  return {open_epoch("lock_all", core_, open), Epoch::Kind::lock_all};
}

void RawWindow::flush(int target) {
  named("flush", [&] { usable(core_).state->flush(target); });
}

void RawWindow::flush() {
  named("flush", [&] { usable(core_).state->flush_all(); });
}

void RawWindow::accumulate(const void* origin, std::size_t origin_count, const AnyType& origin_type,
                           int target, std::ptrdiff_t displacement, std::size_t target_count,
                           const AnyType& target_type, const AnyOp& op, Buffers buffers) {
  named("accumulate", [&] {
    serve_access(core_, {mpi::rma::AccumulateCall::Kind::accumulate,
                         op,
                         origin,
                         window_items(origin_count, origin_type),
                         target,
                         displacement,
                         window_items(target_count, target_type),
                         nullptr,
                         {},
                         nullptr,
                         buffers == Buffers::returned});
  });
}

void RawWindow::get_accumulate(const void* origin, std::size_t origin_count,
                               const AnyType& origin_type, void* result, std::size_t result_count,
                               const AnyType& result_type, int target, std::ptrdiff_t displacement,
                               std::size_t target_count, const AnyType& target_type,
                               const AnyOp& op, Buffers buffers) {
  named("get_accumulate", [&] {
    serve_access(core_,
                 {mpi::rma::AccumulateCall::Kind::get_accumulate, op, origin,
                  window_items(origin_count, origin_type), target, displacement,
                  window_items(target_count, target_type), result,
                  window_items(result_count, result_type), nullptr, buffers == Buffers::returned});
  });
}

void RawWindow::fetch_and_op(const void* origin, void* result, const AnyType& type, int target,
                             std::ptrdiff_t displacement, const AnyOp& op, Buffers buffers) {
  const mpi::rma::Items one{1, type};
  named("fetch_and_op", [&] {
    serve_access(core_, {mpi::rma::AccumulateCall::Kind::fetch_and_op, op, origin, one, target,
                         displacement, one, result, one, nullptr, buffers == Buffers::returned});
  });
}

void RawWindow::compare_and_swap(const void* origin, const void* compare, void* result,
                                 const AnyType& type, int target, std::ptrdiff_t displacement,
                                 Buffers buffers) {
  const mpi::rma::Items one{1, type};
  named("compare_and_swap", [&] {
    serve_access(core_,
                 {mpi::rma::AccumulateCall::Kind::compare_and_swap, replace, origin, one, target,
                  displacement, one, result, one, compare, buffers == Buffers::returned});
  });
}

}  // namespace detail
}  // namespace allfold
