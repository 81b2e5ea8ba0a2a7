#include "rma/peers.hpp"

#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "memory/device/resources.hpp"
#include "mpi/communicator_state.hpp"
#include "mpi/status.hpp"
#include "rma/commons.hpp"
#include "rma/native_accumulate.hpp"

namespace allfold::mpi::rma {
namespace {

/// A network may pin each of them in memory.
constinit engine::Quota batch_rooms{256};

std::shared_ptr<Commons>& commons_of(const Creation& creation) {
  const auto find =
      creation.owner == Owner::program ? CommunicatorState::of : CommunicatorState::verified;
  return find(creation.comm).window_commons;
}

}  // namespace

void Peers::Place::move_to(std::shared_ptr<Commons> other) {
  if (number >= 0) commons->give_back(number, has_inbox);
  commons = std::move(other);
  number = commons ? commons->take_place() : -1;
}

Peers::Peers(const Creation& creation) : flavor_{creation.flavor} {
  int ranks = 0;
  check(PMPI_Comm_rank(creation.comm, &rank_));
  check(PMPI_Comm_size(creation.comm, &ranks));
  peers_.resize(ranks);
  mapped_.reserve(ranks);
  if (ranks > 1) place_.move_to(commons_of(creation));
  make_own_control(Bytes{});
  check(PMPI_Comm_group(creation.comm, &group_));
}

void Peers::connect(const Creation& creation, bool agree_on_place) {
  const MPI_Comm comm = creation.comm;
  if (size() > 1 && !agree_on_place) renew_commons(creation, false);
  const bool is_one_node = size() == 1 || commons().is_one_node();
  std::optional<bool> unknown;
  if (flavor_ == Flavor::allocate_shared || (flavor_ == Flavor::allocate && is_one_node))
    native_ =
        NativeWindow::allocate_shared(creation, size() > 1 ? commons().mpi_shares_memory : unknown);
  // The MPI does not know of pretend nodes.
  if (native_.is_shared && !is_one_node) renew_commons(creation, true);
  share_controls();
  if (!share_a_node() && !is_dynamic()) make_batch_rooms(comm);
  uses_mpi_epochs_ = creation.owner == Owner::program || !share_a_node();
  if (window() == MPI_WIN_NULL) make_window(creation);
  exchange(creation);
  if (has_device_memory_ && creation.owner == Owner::library) {
    free();
    fail(ErrorCode::invalid_buffer, "a window cannot lie in GPU memory");
  }

  is_exposed_ = true;
  if (have_inboxes_ && flavor_ == Flavor::create) map_shared_buffers(comm);
  const auto all_can_read = [&] {
    std::optional<bool>& known = commons().can_read_every_process;
    return known ? *known : known.emplace(all_agree(Ranks{comm}, can_read_every_process()));
  };
  are_reachable_ = share_a_node() && (is_mapped() || size() == 1 || all_can_read());
  if (!are_reachable_ && !has_device_memory_) open_helpers(comm);
  have_inboxes_ = have_inboxes_ && are_reachable_;
  if (have_inboxes_) commons().reader().watch(*this);
}

void Peers::renew_commons(const Creation& creation, bool knows_one_node) {
  try {
    place_.move_to(Commons::connect(creation.comm, knows_one_node));
  } catch (const engine::TeamLacksMemory&) {
    if (window() == MPI_WIN_NULL) throw;
  }
  if (!knows_one_node) commons_of(creation) = place_.commons;
}

void Peers::share_controls() {
  share_a_node_ = size() == 1 || commons().has_segment();
  if (size() == 1 || !share_a_node_) return;
  have_inboxes_ = place_.has_inbox = !native_.is_shared && !is_dynamic();
  commons().clear_own_part(place(), have_inboxes_);
  own_control_ = {};
  controls_ = commons().controls_at(place());
  control_stride_ = commons().stride();
}

void Peers::make_own_control(Bytes room) {
  own_control_ = memory::Allocation{Control::size(size()) + room};
  std::ranges::fill(own_control_.bytes().first(Control::size(size()).value()), std::byte{});
  controls_ = own_control_.data();
}

void Peers::make_batch_rooms(MPI_Comm comm) {
  have_batch_rooms_ = succeeds_everywhere(Ranks{comm}, [&] {
    put_batch_ticket_ = batch_rooms.take();
    if (put_batch_ticket_) make_own_control(Control::batch_room);
    return put_batch_ticket_ != nullptr;
  });
}

void Peers::make_window(Creation creation) {
  if (flavor_ == Flavor::allocate && creation.owner == Owner::library) {
    const Bytes size{narrow<std::size_t>(creation.size)};
    const auto allocate = [&] {
      own_memory_ = memory::Allocation{size};
      return true;
    };
    if (!succeeds_everywhere(Ranks{creation.comm}, allocate)) {
      fail(ErrorCode::out_of_memory,
           "a rank has no memory for its part of the window; this rank's part is {} bytes",
           size.value());
    }
    creation.base = own_memory_.data();
    creation.flavor = flavor_ = Flavor::create;
  }
  native_ = uses_mpi_epochs_ || is_dynamic() ? NativeWindow::make(creation)
                                             : NativeWindow{.base = creation.base};
}

void Peers::exchange(const Creation& creation) {
  const bool is_ours = creation.owner == Owner::library;
  if (is_ours && window() != MPI_WIN_NULL) PMPI_Win_set_errhandler(window(), MPI_ERRORS_RETURN);
  const bool needs_token = size() > 1 && !commons().can_read_every_process.has_value();
  if (needs_token && getentropy(&token_, sizeof token_) != 0)
    token_ = reinterpret_cast<std::uintptr_t>(this);
  const bool mpi_finds_the_memory = native_.misplacement == 0 && !(native_.is_shared && is_ours);
  const Peer own{
      .base = native_.base,
      .size = is_dynamic() ? 0 : creation.size,
      .displacement_unit = is_dynamic() ? 1 : creation.displacement_unit,
      .token_address = &token_,
      .token = token_,
      .process = getpid(),
      .trusted_scalars = mpi_finds_the_memory ? scalars_that_mpi_gets_right(window()) : 0,
      .is_on_device =
          flavor_ == Flavor::create && creation.size != 0 && memory::is_on_device(native_.base),
      .misplacement = native_.misplacement,
      .control_address = reinterpret_cast<MPI_Aint>(own_control_.data()),
      .loan = flavor_ == Flavor::create ? node::loan_of({static_cast<std::byte*>(native_.base),
                                                         static_cast<std::size_t>(creation.size)})
                                        : node::Loan{}};
  check(PMPI_Allgather(&own, sizeof own, MPI_BYTE, peers_.data(), sizeof own, MPI_BYTE,
                       creation.comm));
  for (int rank = 0; rank < size(); ++rank) {
    trusted_scalars_ &= peers_[rank].trusted_scalars;
    has_device_memory_ |= peers_[rank].is_on_device;
    if (!native_.is_shared || !share_a_node()) continue;
    mapped_.emplace_back(reinterpret_cast<std::intptr_t>(native_.shared_base(creation, rank)) -
                         reinterpret_cast<std::intptr_t>(peers_[rank].base));
  }
}

void Peers::map_shared_buffers(MPI_Comm comm) {
  const auto lends = [](const Peer& peer) { return peer.loan.size != 0; };
  if (std::ranges::none_of(peers_, lends) || !std::ranges::all_of(peers_, [&](const Peer& peer) {
        return lends(peer) || peer.size == 0;
      })) {
    return;
  }
  bool has_all = true;
  for (const Peer& peer : peers_) {
    const void* here =
        lends(peer) && &peer != &peers_[rank_] ? borrower_.map(peer.loan) : peer.base;
    has_all &= here != nullptr || !lends(peer);
    mapped_.emplace_back(reinterpret_cast<std::intptr_t>(here) -
                         reinterpret_cast<std::intptr_t>(peer.base));
  }
  if (!all_agree(Ranks{comm}, has_all)) mapped_.clear();
  have_inboxes_ = !is_mapped();
}

bool Peers::can_read_every_process() const {
  return std::ranges::all_of(peers_, [&](const Peer& peer) {
    std::uint64_t token = ~peer.token;
    const iovec local{&token, sizeof token};
    const iovec remote{const_cast<std::uint64_t*>(peer.token_address), sizeof token};
    return &peer == &peers_[rank_] ||
           (process_vm_readv(peer.process, &local, 1, &remote, 1, 0) > 0 && token == peer.token);
  });
}

void Peers::open_helpers(MPI_Comm comm) {
  const Peer& own = peers_[rank_];
  const MPI_Aint lead = reinterpret_cast<MPI_Aint>(own.base) - shadow_start(rank_);
  helpers_.open(comm, {.memory = {static_cast<std::byte*>(displace(own.base, Offset{-lead})),
                                  static_cast<std::size_t>(own.size + lead)},
                       .control = own_control_.bytes(),
                       .is_dynamic = is_dynamic(),
                       .needs_control = !share_a_node()});
  are_reachable_ = helpers_.are_open();
}

Peers::~Peers() {
  if (have_inboxes_) commons().reader().forget(*this);
  if (!is_exposed_) {
    if (group_ != MPI_GROUP_NULL) PMPI_Group_free(&group_);
    return;
  }
  // Without `free`, other ranks may still write here.
  place_.number = -1;
  std::ignore = new (std::nothrow) std::array{std::move(own_control_), std::move(own_memory_)};
}

void Peers::free() {
  // First, as the MPI may refuse: the window is then as it was.
  const bool mpi_owns_the_memory =
      flavor_ == Flavor::allocate || flavor_ == Flavor::allocate_shared;
  if (window() != MPI_WIN_NULL && !mpi_owns_the_memory) check(PMPI_Win_free(&native_.handle));
  // A shadow may not outlive memory that the MPI allocated. But leaving a shared one waits for no
  // origin, so that comes last.
  if (helpers_.are_open() && !helpers_.are_shared()) {
    are_reachable_ = false;
    helpers_.close();
  }
  if (window() != MPI_WIN_NULL) check(PMPI_Win_free(&native_.handle));
  helpers_.close();
  PMPI_Group_free(&group_);
  is_exposed_ = false;
}

}  // namespace allfold::mpi::rma
