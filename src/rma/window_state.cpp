#include "rma/window_state.hpp"

#include "memory/device/resources.hpp"
#include "mpi/buffers.hpp"
#include "mpi/mpich_rules.hpp"
#include "mpi/progress.hpp"
#include "mpi/startup.hpp"
#include "mpi/status.hpp"
#include "rma/node_epochs.hpp"
#include "rma/router.hpp"

namespace allfold::mpi::rma {
namespace {

void check_creation(const Creation& creation) {
  int is_inter = 0;
  check(PMPI_Comm_test_inter(creation.comm, &is_inter));
  if (is_inter != 0) fail(ErrorCode::invalid_communicator, "a window needs an intracommunicator");
  if (creation.flavor == Flavor::dynamic) return;
  if (creation.size < 0) {
    fail(ErrorCode::invalid_size, "the size is {}, but must not be negative", creation.size);
  }
  if (std::cmp_greater(creation.size, address_space.value())) {
    fail(ErrorCode::invalid_size, "the size is {}, which overflows the address space",
         creation.size);
  }
  if (creation.displacement_unit < 1) {
    fail(ErrorCode::invalid_displacement, "the displacement unit is {}, but must be 1 or more",
         creation.displacement_unit);
  }
  if (creation.owner == Owner::library && creation.flavor == Flavor::create && creation.size != 0 &&
      !is_plainly_valid(creation.base)) {
    fail(ErrorCode::invalid_buffer, "the memory is null, but its size is {}", creation.size);
  }
}

/// Keeps the MPI's epochs, if the window has them, in step with ours. In the program's windows the
/// MPI judges whether an epoch may begin or end.
class ManagedWindow final : public WindowState {
 public:
  explicit ManagedWindow(const Creation& creation)
      : owner_{creation.owner},
        peers_{creation},
        epochs_{peers_},
        router_{peers_, epochs_, owner_},
        node_{peers_, router_.inboxes()},
        misplacements_(peers_.size()) {}

  [[nodiscard]] int place() const { return peers_.place(); }

  void connect(const Creation& creation, bool agree_on_place) {
    peers_.connect(creation, agree_on_place);
    for (int rank = 0; rank < peers_.size(); ++rank)
      misplacements_[rank] = peers_[rank].misplacement;
    if (std::ranges::all_of(misplacements_, [](MPI_Aint bytes) { return bytes == 0; }))
      misplacements_ = std::vector<MPI_Aint>{};
  }

  void free() override {
    // MPICH would refuse too, but only after our helpers are gone. Open MPI allows it.
    if ((owner_ == Owner::library || is_mpich) &&
        (epochs_.is_started() || epochs_.is_posted() || epochs_.locks_any())) {
      fail(ErrorCode::wrong_epoch, "the window is freed inside an epoch");
    }
    complete_served();
    // No origin may still be at work on this rank's memory.
    if (peers_.share_a_node() && !has_met_) node_.fence(false, [] {});
    if (!has_met_) router_.batches().before_fence();
    has_met_ = true;
    peers_.free();
  }

  [[nodiscard]] MPI_Win handle() const override { return peers_.window(); }
  [[nodiscard]] void* base() const override { return peers_[peers_.rank()].base; }

  [[nodiscard]] std::span<const MPI_Aint> misplacements() const override { return misplacements_; }
  [[nodiscard]] bool is_locked(int target) const override {
    return target >= 0 && target < peers_.size() && epochs_.mode_for(target) == Mode::lock;
  }

  Reason perform(const AccumulateCall& access) override {
    keep_mpi_going();
    const auto [route, is_done] = router_.perform(access);
    if (route != Reason::served) note_native_access();
    return is_done ? Reason::served : route;
  }

  void fence(int assertions) override {
    keep_mpi_going();
    const bool opens = (assertions & MPI_MODE_NOSUCCEED) == 0;
    const bool is_inside =
        epochs_.is_started() || epochs_.is_posted() || (has_locked_ && epochs_.locks_any());
    require(!is_inside, "a fence inside another epoch");
    has_locked_.store(is_inside, std::memory_order_relaxed);
    constexpr int known =
        MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED;
    if ((assertions & ~known) != 0) require(false, "an assertion that a fence does not take");
    const auto mpi_fence = [&] {
      // The MPI's epoch may span several of ours, and those may have puts.
      check(PMPI_Win_fence(assertions & ~MPI_MODE_NOPUT, handle()));
      needs_mpi_fence_.store(!opens, std::memory_order_relaxed);
    };
    if (peers_.share_a_node()) {
      const bool is_odd = is_inside || (assertions & ~known) != 0;
      node_.fence(peers_.uses_mpi_epochs() && (needs_mpi_fence_ || !opens || is_odd), mpi_fence);
    } else {
      router_.flush_shadow();
      router_.batches().before_fence();
      mpi_fence();
      router_.batches().after_fence();
    }
    router_.finish_forwarded();
    advance(own().fences_left);
    epochs_.pass_fence(opens);
  }

  void post(MPI_Group origins, int assertions) override {
    if (epochs_.is_posted()) fail(ErrorCode::wrong_epoch, "a post before the last one's wait");
    if (!peers_.open_together()) epochs_.name_origins(origins);
    with_mpi([&] { return PMPI_Win_post(origins, assertions, handle()); });
    for (const int origin : epochs_.posted()) advance(own().posts(origin));
    epochs_.set_posted(true);
  }

  void start(MPI_Group targets, int assertions) override {
    if (epochs_.is_started())
      fail(ErrorCode::wrong_epoch, "a start before the last one's complete");
    require(!has_locked_ || !epochs_.locks_any(), "a start inside a lock epoch");
    require_no_unfenced_update();
    epochs_.name_targets(targets);
    with_mpi([&] { return PMPI_Win_start(targets, assertions, handle()); });
    epochs_.begin_start();
  }

  void complete() override {
    if (!epochs_.is_started()) fail(ErrorCode::wrong_epoch, "a complete without a start");
    router_.flush_shadow();
    if (router_.batches().has_records()) router_.put_batches();
    router_.inboxes().send_deferred(InboxWriter::Expected::perhaps_soon);
    router_.inboxes().collect_replies(InboxWriter::Expected::perhaps_soon);
    if (!with_mpi([&] { return PMPI_Win_complete(handle()); })) {
      for (const int target : epochs_.started())
        advance(peers_.control(target).completions(peers_.rank()));
    }
    router_.finish_forwarded();
    epochs_.end_start();
  }

  void wait() override {
    if (peers_.uses_mpi_epochs() && !peers_.have_inboxes()) {
      check(PMPI_Win_wait(handle()));
      router_.batches().apply_put_batches();
      return epochs_.set_posted(false);
    }
    const Receiving receiving{peers_};
    wait_until([&] { return test(); });
  }

  bool test() override {
    require(epochs_.is_posted(), "a wait or test without a post");
    int is_over = 0;
    if (!with_mpi([&] { return PMPI_Win_test(handle(), &is_over); })) {
      is_over = std::ranges::all_of(epochs_.posted(), [&](int origin) {
        return own().completions(origin) >= own().posts(origin);
      });
    }
    // An origin may need our MPI to answer its gets, and Open MPI 5's test makes no progress.
    if (is_over == 0) Progress{}.poke();
    try_to_receive(peers_);
    if (is_over != 0) {
      router_.inboxes().receive();
      router_.batches().apply_put_batches();
    }
    epochs_.set_posted(is_over == 0);
    return is_over != 0;
  }

  void lock(int lock_type, int target, int assertions) override {
    const bool is_rank = names_a_rank(target);
    const bool skips_lock = (assertions & MPI_MODE_NOCHECK) != 0;
    require(!is_rank || (!epochs_.is_started() && !epochs_.locks_all() && !epochs_.locks(target)),
            "a lock inside another epoch");
    require_no_unfenced_update();
    const bool is_mpis =
        with_mpi([&] { return PMPI_Win_lock(lock_type, target, assertions, handle()); });
    if (!is_rank) return;
    if (!is_mpis && !skips_lock) node_.lock(target, lock_type == MPI_LOCK_EXCLUSIVE);
    has_locked_.store(true, std::memory_order_relaxed);
    epochs_.begin_lock(target, lock_type == MPI_LOCK_EXCLUSIVE, skips_lock);
  }

  void unlock(int target) override {
    const bool is_rank = names_a_rank(target);
    require(!is_rank || epochs_.locks(target), "an unlock without a lock");
    if (!is_rank) return void(with_mpi([&] { return PMPI_Win_unlock(target, handle()); }));
    complete_served();
    const bool is_exclusive = epochs_.locks_exclusively(target);
    const bool is_taken = !epochs_.skips_lock(target);
    // First, as another thread may lock the target as soon as it is free.
    epochs_.end_lock(target);
    if (!with_mpi([&] { return PMPI_Win_unlock(target, handle()); }) && is_taken)
      node_.unlock(target, is_exclusive);
  }

  void lock_all(int assertions) override {
    const bool skips_locks = (assertions & MPI_MODE_NOCHECK) != 0;
    require(owner_ == Owner::program || (!epochs_.is_started() && !epochs_.locks_any()),
            "a lock inside another epoch");
    require_no_unfenced_update();
    if (!with_mpi([&] { return PMPI_Win_lock_all(assertions, handle()); }) && !skips_locks) {
      for (int target = 0; target < peers_.size(); ++target) node_.lock(target, false);
    }
    has_locked_.store(true, std::memory_order_relaxed);
    epochs_.begin_lock_all(skips_locks);
  }

  void unlock_all() override {
    require(epochs_.locks_all(), "an unlock without a lock");
    complete_served();
    if (!with_mpi([&] { return PMPI_Win_unlock_all(handle()); }) && !epochs_.skips_all_locks()) {
      for (int target = 0; target < peers_.size(); ++target) node_.unlock(target, false);
    }
    epochs_.end_lock_all();
  }

  void flush(int target) override {
    require(!names_a_rank(target) || epochs_.mode_for(target) == Mode::lock,
            "a flush without a lock");
    complete_served();
    with_mpi([&] { return PMPI_Win_flush(target, handle()); });
  }

  void flush_all() override {
    require(epochs_.locks_any(), "a flush without a lock");
    complete_served();
    with_mpi([&] { return PMPI_Win_flush_all(handle()); });
  }

  void complete_served() override { router_.flush(); }

  void attach(void* base, std::int64_t size) override {
    const std::scoped_lock lock{attaching_};
    if (size < 0) fail(ErrorCode::invalid_size, "the size is {}, but must not be negative", size);
    if (tells_mpi_of_regions()) check(PMPI_Win_attach(handle(), base, size));
    if (peers_.helpers().are_open()) {
      const int status = PMPI_Win_attach(peers_.helpers().shadow(), base, size);
      if (status != MPI_SUCCESS) PMPI_Win_detach(handle(), base);
      check_private(status);
    }
    const auto begin = reinterpret_cast<std::uintptr_t>(base);
    own().regions.add(begin, begin + size, size != 0 && memory::is_on_device(base));
  }

  void detach(const void* base) override {
    const std::scoped_lock lock{attaching_};
    if (tells_mpi_of_regions()) check(PMPI_Win_detach(handle(), base));
    if (peers_.helpers().are_open())
      check_private(PMPI_Win_detach(peers_.helpers().shadow(), base));
    own().regions.remove(reinterpret_cast<std::uintptr_t>(base));
  }

 private:
  [[nodiscard]] Control& own() const { return peers_.control(peers_.rank()); }

  /// For a window that is not dynamic, the MPI is told so that it refuses.
  [[nodiscard]] bool tells_mpi_of_regions() const {
    return !peers_.window_stands_in() || !peers_.is_dynamic();
  }

  /// Begins every call on an epoch but the fence. Makes the MPI's call if the epochs are the MPI's,
  /// and says whether they are.
  template <class Call>
  bool with_mpi(const Call& call) {
    keep_mpi_going();
    if (!peers_.uses_mpi_epochs()) return false;
    note_native_access();
    check(call());
    return true;
  }

  void require(bool holds, const char* fault) const {
    if (!holds && owner_ == Owner::library) fail(ErrorCode::wrong_epoch, "{}", fault);
  }

  /// The MPI has not seen those, so it cannot object. Outside a fence's epoch, what is under way is
  /// another thread's, which holds a lock.
  void require_no_unfenced_update() {
    if (epochs_.is_fenced() && (router_.inboxes().has_sent() || router_.batches().has_records())) {
      fail(ErrorCode::wrong_epoch, "an epoch begins before a fence has closed the last one");
    }
  }

  [[nodiscard]] bool names_a_rank(int target) const {
    if (target >= 0 && target < peers_.size()) return true;
    if (target == MPI_PROC_NULL || owner_ == Owner::program) return false;
    fail(ErrorCode::invalid_rank, "the target is {}, but the window has {} ranks", target,
         peers_.size());
  }

  Owner owner_;
  Peers peers_;
  Epochs epochs_;
  Router router_;
  NodeEpochs node_;
  std::vector<MPI_Aint> misplacements_;
  std::atomic<bool> has_locked_ = false;  // Since the last fence.
  bool has_met_ = false;
  std::mutex attaching_;
};

}  // namespace

std::unique_ptr<WindowState> WindowState::create(const Creation& creation,
                                                 FunctionRef<void()> allocate) {
  check_creation(creation);
  std::unique_ptr<ManagedWindow> window;
  try {
    const bool has_memory = engine::succeeds_here([&] {
      allocate();
      window = std::make_unique<ManagedWindow>(creation);
      return true;
    });
    const int place = has_memory ? window->place() : -1;
    std::array<std::int64_t, 3> votes{has_memory ? 1 : 0, place, -place};
    Ranks{creation.comm}.keep_lowest(votes);
    if (votes[0] == 0) throw engine::lack_of_memory();
    window->connect(creation, place >= 0 && votes[1] == -votes[2]);
  } catch (const engine::TeamLacksMemory&) {
    if (creation.owner == Owner::library) throw;
    return nullptr;
  }
  return window;
}

void WindowState::poke_mpi() noexcept {
  try {
    Progress{}.poke();
  } catch (...) {  // NOLINT(bugprone-empty-catch): the MPI has raised it, and the call is sound.
  }
}

}  // namespace allfold::mpi::rma
