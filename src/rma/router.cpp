#include "rma/router.hpp"

#include "kernels/move.hpp"
#include "memory/device/resources.hpp"
#include "mpi/buffers.hpp"
#include "mpi/mpich_rules.hpp"
#include "mpi/operation.hpp"
#include "rma/checked_accumulate.hpp"

namespace allfold::mpi::rma {
namespace {

bool lies_on_device(const ConstBuffer& buffer) {
  return buffer.layout != nullptr && memory::residence_of(buffer).is_on_device();
}

bool are_same(const Items& left, const Items& right) {
  return left.count == right.count && left.type.handle == right.type.handle &&
         left.type.item_size == right.type.item_size && left.type.element == right.type.element;
}

bool is_host_array(const void* array) {
  return is_plainly_valid(array) && !memory::is_on_device(array);
}

/// Whether writing the target from outside would take longer than waking its inbox reader.
bool is_scattered(const Update& update) {
  return update.combined >= Count{128} &&
         (has_padding(update.element) || !update.target.layout->is_array(update.target.count));
}

/// From outside, a short update costs two system calls. In the inbox it is a copy, and the target
/// applies a whole run of them at once.
bool can_wait_for_flush(const Update& update) {
  return !update.fetches() && update.origin.size() <= InboxWriter::copied_if_deferred;
}

/// Throws unless the target is attached. Gives whether it is host memory: only the MPI can reach a
/// GPU's.
bool is_attached_on_host(const Update& update, const Regions& regions) {
  require_attached(update, regions);
  const void* first = update.target.layout->first_byte(update.target.base);
  return !regions.hold_on_device(reinterpret_cast<std::uintptr_t>(first));
}

}  // namespace

Router::Outcome Router::perform(const AccumulateCall& access) {
  if (access.target < 0 || access.target >= peers_.size()) [[unlikely]] {
    if (access.target == MPI_PROC_NULL) return {Reason::served, true};
    fail(ErrorCode::invalid_rank, "the target is {}, but the window has {} ranks", access.target,
         peers_.size());
  }
  const Mode mode = epochs_.mode_for(access.target);
  if (const auto route = try_plain_array(access, mode)) return {*route, *route == Reason::served};
  return perform_checked(access, mode);
}

Reason Router::route_of(Element element, Mode mode, int target) const {
  if (peers_.has_device_memory()) return Reason::no_resources;
  // Where the MPI would write outside the window, an error is better.
  if (!peers_.are_reachable() && owner_ == Owner::program && peers_[target].misplacement == 0)
    return Reason::no_resources;
  if (peers_.is_mapped() || (peers_.have_inboxes() && mode != Mode::lock) ||
      !peers_.uses_mpi_epochs()) {
    return Reason::served;
  }
  return peers_.trusts_mpi_with(element) ? Reason::mpi_is_faster : Reason::served;
}

/// The general checks take as long as the MPI's whole call. So a plainly valid one on a short array
/// goes straight to where they would have sent it. Otherwise this gives nothing and does nothing.
[[gnu::always_inline]] inline std::optional<Reason> Router::try_plain_array(
    const AccumulateCall& access, Mode mode) {
  const Items& items = access.target_items;
  const Element element = plain_element(items.type);
  const auto op = builtin_op(access.op);
  const bool fetches = access.kind != AccumulateCall::Kind::accumulate;
  const bool compares = access.kind == AccumulateCall::Kind::compare_and_swap;
  constexpr std::size_t most_fetched = 256;
  if (mode == Mode::none || element == Element{} || !op || *op > no_op ||
      static_cast<std::uint64_t>(items.count) - 1 >= most_scattered_elements ||
      (*op != no_op && !(are_same(access.origin_items, items) && is_host_array(access.origin))) ||
      (fetches && !(are_same(access.result_items, items) && is_host_array(access.result))) ||
      (compares && !(is_comparable(element) && is_host_array(access.compare)))) {
    return std::nullopt;
  }
  const Peer& peer = peers_[access.target];
  const std::size_t size = UpdatePiece{*op, element, {}, Count(items.count)}.size();
  std::int64_t start = 0;
  if (access.displacement < 0 ||
      __builtin_mul_overflow(access.displacement, peer.displacement_unit, &start) ||
      start > peer.size - static_cast<std::int64_t>(size)) {
    return std::nullopt;
  }
  const kernels::ArrayKernel kernel = kernels::active_kernels().array(*op, element);
  if (kernel == nullptr) return std::nullopt;
  if (!peers_.is_mapped()) {
    const Reason route = route_of(element, mode, access.target);
    return route != Reason::served && owner_ == Owner::program ? std::optional{route}
                                                               : std::nullopt;
  }
  if ((fetches && (size > most_fetched || has_padding(element))) ||
      (peers_.is_mapped_behind_mpi() && !epochs_.is_confirmed(access.target))) {
    return std::nullopt;
  }

  if (mode == Mode::start && !peers_.open_together()) await_opening(access.target, mode);
  auto* target = static_cast<std::byte*>(
      peers_.local_address(access.target, displace(peer.base, Offset{start})));
  std::byte old[most_fetched];
  node::SharedLock& guard = peers_.control(access.target).guard;
  wait_until([&] { return guard.try_lock(); });
  if (fetches) kernels::move_bytes(target, old, size);
  if (*op != no_op && !(compares && std::memcmp(access.compare, old, size) != 0)) {
    kernel(static_cast<const std::byte*>(access.origin), target, target, items.count);
  }
  guard.unlock();
  if (fetches) kernels::move_bytes(old, static_cast<std::byte*>(access.result), size);
  return Reason::served;
}

[[gnu::noinline]] Router::Outcome Router::perform_checked(const AccumulateCall& access, Mode mode) {
  const CheckedAccumulate checked{access, peers_};
  Update update = checked.update();
  if (mode == Mode::none) {
    fail(ErrorCode::wrong_epoch, "no fence, start or lock has opened an epoch on rank {}",
         update.rank);
  }
  if (update.touched.is_zero()) return {Reason::served, true};
  const Reason route = route_of(update.element, mode, update.rank);
  // Given an op that does not suit the type, Open MPI crashes and MPICH may ignore it.
  if (route == Reason::served || owner_ == Owner::library ||
      !is_mpich_extension(predefined_type(update.element), access.op.handle)) {
    require_support(update.op, *update.target.layout);
  }
  if (peers_.is_dynamic() && peers_.share_a_node() &&
      !is_attached_on_host(update, peers_.control(update.rank).regions)) {
    return {Reason::no_resources, false};
  }

  const ConstBuffer compare{update.compare, Count{1},
                            update.compare == nullptr ? nullptr : update.target.layout};
  if (route != Reason::served) {
    const bool uses_gpu =
        lies_on_device(update.origin) || lies_on_device(update.result) || lies_on_device(compare);
    const bool needs_copies =
        uses_gpu || (route == Reason::mpi_is_faster && mpi_misplaces_result(update));
    if (owner_ == Owner::program && (!needs_copies || peers_.has_device_memory()))
      return {route, false};
    forward(access, update, mode);
    return {route, true};
  }

  const auto copy_of = [&](const ConstBuffer& buffer, Count count, bool is_read) {
    auto copy =
        lies_on_device(buffer) ? std::make_unique<HostCopy>(update.element, count) : nullptr;
    if (copy && is_read) copy->read(buffer);
    return copy;
  };
  auto origin = copy_of(update.origin, update.combined, true);
  const auto result = copy_of(update.result, update.touched, false);
  const auto compared = copy_of(compare, Count{1}, true);
  if (origin) update.origin = origin->buffer();
  if (result) update.result = result->buffer();
  if (compared) update.compare = compared->buffer().base;
  require_reachable(update.element);
  if (peers_.share_a_node()) {
    serve_on_node(update, mode, result != nullptr || access.completes_locally, std::move(origin));
  } else if (!serve_across_nodes(update, mode)) {
    return {Reason::no_resources, false};
  }
  if (result) result->write(checked.update().result);
  return {Reason::served, true};
}

void Router::forward(const AccumulateCall& access, const Update& update, Mode mode) {
  const Peer& peer = peers_[update.rank];
  // In its own active epochs, the MPI cannot complete one call. The library needs that.
  const bool uses_shadow = owner_ == Owner::library && mode != Mode::lock;
  if (uses_shadow) require_reachable(update.element);
  if (uses_shadow && !epochs_.is_confirmed(update.rank))
    when_open(update.rank, mode, [](const Guard&) {});
  const NativeAccumulate::Place place =
      uses_shadow
          ? NativeAccumulate::Place{peers_.helpers().shadow(),
                                    peers_.shadow_displacement(update.rank, update.target.base), 1}
          : NativeAccumulate::Place{peers_.window(), access.displacement, peer.displacement_unit};
  const std::scoped_lock lock{mutex_};
  has_used_shadow_ |= uses_shadow;
  const bool holds_copies = forwarder_.forward(access, update, place);
  if ((uses_shadow || mode == Mode::lock) && (holds_copies || access.completes_locally)) {
    check(PMPI_Win_flush_local(update.rank, place.window));
    forwarder_.finish(update.rank);
  }
}

void Router::flush_shadow() {
  if (std::exchange(has_used_shadow_, false))
    check_private(PMPI_Win_flush_all(peers_.helpers().shadow()));
}

void Router::deliver_unflushed() {
  const std::scoped_lock lock{mutex_};
  for (const int rank : unflushed_) inboxes_.deliver(rank, InboxWriter::Expected::perhaps_soon);
  unflushed_.clear();
  has_unflushed_.store(false, std::memory_order_relaxed);
}

void Router::put_batches() {
  for (const int target : epochs_.started()) {
    if (!batches_.has_records_for(target)) continue;
    when_open(target, Mode::start, [&](const Guard& guard) { batches_.put_batch(target, guard); });
  }
}

void Router::require_reachable(Element element) const {
  if (peers_.are_reachable()) return;
  fail(ErrorCode::out_of_memory,
       "accumulating {} needs a second window, for which there was no memory or context id",
       name_of(element));
}

void Router::serve_on_node(const Update& update, Mode mode, bool is_awaited,
                           std::unique_ptr<HostCopy> origin) {
  const int rank = update.rank;
  const bool is_at_hand = peers_.is_mapped() || rank == peers_.rank();
  const bool has_inbox = !is_at_hand && peers_.have_inboxes();
  const bool may_wait = has_inbox && mode != Mode::lock && !(is_awaited && update.fetches());
  // A target applies nothing before it has left the opening fence.
  if (mode != Mode::fence || !(is_at_hand || may_wait) || peers_.is_mapped_behind_mpi())
    confirm(update, mode);

  std::unique_lock lock{mutex_, std::defer_lock};
  if (!is_at_hand) lock.lock();
  using enum InboxWriter::Expected;
  if (may_wait && inboxes_.send(update, origin)) {
    if (is_awaited) inboxes_.send_deferred(perhaps_soon);
    return;
  }
  if (may_wait) confirm(update, mode);
  if (has_inbox && mode == Mode::lock && can_wait_for_flush(update) &&
      inboxes_.send(update, origin)) {
    if (std::ranges::find(unflushed_, rank) == unflushed_.end()) unflushed_.push_back(rank);
    has_unflushed_.store(true, std::memory_order_relaxed);
    return;
  }
  if (has_inbox) inboxes_.deliver(rank, perhaps_soon);
  if (has_inbox && mode == Mode::lock && is_scattered(update) && peers_.control(rank).has_reader &&
      inboxes_.send(update, origin)) {
    inboxes_.deliver(rank, not_at_all);
    return inboxes_.collect_replies(not_at_all);
  }
  for (UpdatePiece piece{}; piece.first + piece.count < update.touched;) {
    piece = piece_at(update, piece.first + piece.count);
    const Guard guard{peers_, rank};
    apply(update, piece);
  }
}

bool Router::serve_across_nodes(const Update& update, Mode mode) {
  const int rank = update.rank;
  if (mode == Mode::lock) confirm(update, mode);
  if (mode != Mode::lock && !update.fetches()) {
    const std::scoped_lock lock{mutex_};
    if (mode == Mode::fence ? batches_.take_until_fence(update)
                            : batches_.take_until_complete(update))
      return true;
  }
  bool is_on_host = true;
  when_open(rank, mode, [&](const Guard& guard) {
    batches_.apply_remotely(rank);
    if (peers_.is_dynamic()) {
      Regions regions;
      guard.look(&peers_.control(rank).regions, sizeof regions, &regions);
      is_on_host = is_attached_on_host(update, regions);
      if (!is_on_host) return;
    }
    for (UpdatePiece piece{}; piece.first + piece.count < update.touched;) {
      piece = piece_at(update, piece.first + piece.count);
      apply(update, piece);
    }
  });
  return is_on_host;
}

void Router::apply(const Update& update, const UpdatePiece& piece) {
  if (!peers_.is_mapped() && update.rank != peers_.rank()) return remote_.apply(update, piece);
  apply_in_place(update, piece, peers_.local_address(update.rank, update.target.base));
}

void Router::when_open(int target, Mode mode, FunctionRef<void(const Guard&)> work) {
  // The guard is given back between looks, as an origin of the target's last epoch may need it.
  for (;; sched_yield()) {
    const std::scoped_lock lock{mutex_};
    const Guard guard{peers_, target};
    std::uint64_t opened = 0;
    guard.look(&openings(target, mode), sizeof opened, &opened);
    if (mode != Mode::lock && opened < openings_needed(target, mode)) continue;
    epochs_.confirm(target);
    return work(guard);
  }
}

/// MPI lets an epoch's opening call return before the target has opened its own, or granted a lock.
void Router::confirm(const Update& update, Mode mode) {
  const int rank = update.rank;
  if (peers_.open_together() || epochs_.is_confirmed(rank)) return;
  if (mode != Mode::lock) return await_opening(rank, mode);
  if (peers_.uses_mpi_epochs() && rank != peers_.rank() &&
      !(epochs_.locks_all() && epochs_.skips_all_locks())) {
    // Only an access proves that the lock is held.
    std::byte unused{};
    const auto first =
        reinterpret_cast<MPI_Aint>(update.target.layout->first_byte(update.target.base));
    check(PMPI_Get(&unused, 1, MPI_BYTE, rank, peers_.is_dynamic() ? first : 0, 1, MPI_BYTE,
                   peers_.window()));
    check(PMPI_Win_flush_local(rank, peers_.window()));
  }
  epochs_.confirm(rank);
}

void Router::await_opening(int target, Mode mode) {
  if (epochs_.is_confirmed(target)) return;
  wait_until([&] {
    return openings(target, mode).load(std::memory_order_acquire) >= openings_needed(target, mode);
  });
  epochs_.confirm(target);
}

std::uint64_t Router::openings_needed(int target, Mode mode) const {
  return mode == Mode::start ? epochs_.starts_to(target)
                             : peers_.control(peers_.rank()).fences_left.load();
}

Counter& Router::openings(int target, Mode mode) const {
  Control& control = peers_.control(target);
  return mode == Mode::start ? control.posts(peers_.rank()) : control.fences_left;
}

}  // namespace allfold::mpi::rma
