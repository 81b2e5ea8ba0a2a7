#include "mpi/rma/peers.hpp"

#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "memory/device/resources.hpp"
#include "mpi/buffers.hpp"
#include "mpi/native_count.hpp"
#include "mpi/network/link.hpp"
#include "mpi/rma/forwarding.hpp"
#include "mpi/shared_node.hpp"
#include "mpi/status.hpp"
#include "mpi/topology.hpp"

namespace allfold::mpi::rma {
namespace {

constinit Quota windows_with_helpers{Peers::most_with_helpers};

/// For calls whose failure we can work round.
class QuietErrors {
 public:
  explicit QuietErrors(MPI_Comm comm) : comm_{comm} {
    check(PMPI_Comm_get_errhandler(comm, &handler_));
    PMPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  }
  QuietErrors(const QuietErrors&) = delete;
  QuietErrors& operator=(const QuietErrors&) = delete;
  ~QuietErrors() {
    PMPI_Comm_set_errhandler(comm_, handler_);
    PMPI_Errhandler_free(&handler_);
  }

 private:
  MPI_Comm comm_;
  MPI_Errhandler handler_ = MPI_ERRHANDLER_NULL;
};

#ifdef ALLFOLD_HAS_LARGE_COUNTS
using NativeUnit = MPI_Aint;
#else
using NativeUnit = int;
#endif

NativeUnit unit_of(const Creation& creation) {
  return narrow<NativeUnit>(creation.displacement_unit, "the displacement unit");
}

/// A copy of `given`, to be freed, that makes the MPI align each rank's memory.
MPI_Info with_aligned_parts(MPI_Info given) {
  MPI_Info info = MPI_INFO_NULL;
  check(given == MPI_INFO_NULL ? PMPI_Info_create(&info) : PMPI_Info_dup(given, &info));
  PMPI_Info_set(info, "alloc_shared_noncontig", "true");
  return info;
}

MPI_Aint misplacement_of(MPI_Win window, const void* base) {
  if (window == MPI_WIN_NULL) return 0;
  void* believed = nullptr;
  int is_set = 0;
  check(PMPI_Win_get_attr(window, MPI_WIN_BASE, static_cast<void*>(&believed), &is_set));
  return is_set == 0 ? 0 : reinterpret_cast<MPI_Aint>(base) - reinterpret_cast<MPI_Aint>(believed);
}

/// Open MPI aligns a window's memory to 8 bytes or less, and the library's items may need more.
std::int64_t slack_of(const Creation& creation) {
  return creation.owner == Owner::library ? memory::cache_line : 0;
}

void* aligned_for(const Creation& creation, void* base) {
  if (creation.owner == Owner::program) return base;
  return displace(base, Offset{-reinterpret_cast<std::intptr_t>(base) & (slack_of(creation) - 1)});
}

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

}  // namespace

Peers::Peers(const Creation& creation) : flavor_{creation.flavor} {
  check_creation(creation);
  const MPI_Comm comm = creation.comm;
  check(PMPI_Comm_rank(comm, &rank_));
  const std::vector<int> nodes = find_nodes(comm);
  peers_.resize(nodes.size());
  const bool is_one_node = flavor_ == Flavor::allocate_shared || std::ranges::max(nodes) == 0;

  void* base = is_one_node ? allocate_shared(creation) : nullptr;
  if (is_one_node) share_controls(creation);
  if (!share_a_node()) {
    own_control_ = memory::Allocation{Control::size(size()) + Control::parcel_room};
    std::ranges::fill(own_control_.bytes().first(Control::size(size()).value()), std::byte{});
    controls_ = own_control_.data();
  }
  uses_mpi_epochs_ = creation.owner == Owner::program || !share_a_node();
  if (!is_shared_) base = make_window(creation);
  exchange(creation, base);
  if (has_device_memory_ && creation.owner == Owner::library) {
    free();
    fail(ErrorCode::invalid_buffer, "a window cannot lie in GPU memory");
  }

  are_reachable_ = share_a_node() && (is_mapped() || all_agree(comm, can_read_every_process()));
  if (!are_reachable_ && !has_device_memory_) make_helper_windows(comm);
  have_inboxes_ = have_inboxes_ && are_reachable_;
  check(PMPI_Comm_group(comm, &group_));
}

void* Peers::allocate_shared(const Creation& creation) {
  void* base = nullptr;
  const auto allocate = [&](MPI_Info info) {
    return ALLFOLD_WIDEST(PMPI_Win_allocate_shared)(creation.size + slack_of(creation),
                                                    unit_of(creation), info, creation.comm,
                                                    static_cast<void*>(&base), &window_);
  };
  if (flavor_ == Flavor::allocate_shared) {
    check(allocate(creation.info));
    is_shared_ = true;
  } else if (flavor_ == Flavor::allocate) {
    MPI_Info info = with_aligned_parts(creation.info);
    const QuietErrors quiet{creation.comm};
    is_shared_ = all_agree(creation.comm, allocate(info) == MPI_SUCCESS);
    PMPI_Info_free(&info);
    if (!is_shared_) window_ = MPI_WIN_NULL;
  }
  return aligned_for(creation, base);
}

void* Peers::make_window(const Creation& creation) {
  void* base = flavor_ == Flavor::create ? creation.base : nullptr;
  if (flavor_ == Flavor::allocate && creation.owner == Owner::library) {
    own_memory_ = memory::Allocation{Bytes{narrow<std::size_t>(creation.size)}};
    base = own_memory_.data();
    flavor_ = Flavor::create;
  }
  if (flavor_ == Flavor::dynamic) {
    check(PMPI_Win_create_dynamic(creation.info, creation.comm, &window_));
  } else if (flavor_ != Flavor::create) {
    const NativeUnit unit = unit_of(creation);
    MPI_Info info = with_aligned_parts(creation.info);
    const int status = ALLFOLD_WIDEST(PMPI_Win_allocate)(creation.size, unit, info, creation.comm,
                                                         static_cast<void*>(&base), &window_);
    PMPI_Info_free(&info);
    check(status);
  } else if (uses_mpi_epochs_) {
    check(ALLFOLD_WIDEST(PMPI_Win_create)(base, creation.size, unit_of(creation), creation.info,
                                          creation.comm, &window_));
  }
  return base;
}

void Peers::share_controls(const Creation& creation) {
  have_inboxes_ = !is_shared_ && flavor_ != Flavor::dynamic && size() > 1;
  const Bytes area = Control::size(size()) + Bytes{have_inboxes_ ? sizeof(Mailbox) : 0};
  segment_ = share_within_node(creation.comm, rank_, size(), area);
  have_inboxes_ = have_inboxes_ && share_a_node();
  if (!segment_) return;
  controls_ = segment_->bytes().data();
  control_stride_ = area.value();
}

void Peers::exchange(const Creation& creation, void* base) {
  if (creation.owner == Owner::library && window_ != MPI_WIN_NULL) {
    PMPI_Win_set_errhandler(window_, MPI_ERRORS_RETURN);
  }
  if (getentropy(&token_, sizeof token_) != 0) token_ = reinterpret_cast<std::uintptr_t>(this);
  const MPI_Aint misplacement =
      flavor_ == Flavor::create && creation.size != 0 ? misplacement_of(window_, base) : 0;
  const Peer own{base,
                 is_dynamic() ? 0 : creation.size,
                 is_dynamic() ? 1 : creation.displacement_unit,
                 &token_,
                 token_,
                 getpid(),
                 misplacement == 0 && !(is_shared_ && creation.owner == Owner::library)
                     ? scalars_that_mpi_gets_right()
                     : 0,
                 flavor_ == Flavor::create && creation.size != 0 && memory::is_on_device(base),
                 misplacement};
  check(PMPI_Allgather(&own, sizeof own, MPI_BYTE, peers_.data(), sizeof own, MPI_BYTE,
                       creation.comm));
  for (int rank = 0; rank < size(); ++rank) {
    trusted_scalars_ &= peers_[rank].trusted_scalars;
    has_device_memory_ |= peers_[rank].is_on_device;
    if (!is_shared_ || !share_a_node()) continue;
    MPI_Aint length = 0;
    NativeUnit unit = 0;
    void* here = nullptr;
    check(ALLFOLD_WIDEST(PMPI_Win_shared_query)(window_, rank, &length, &unit,
                                                static_cast<void*>(&here)));
    mapped_.emplace_back(reinterpret_cast<std::intptr_t>(aligned_for(creation, here)) -
                         reinterpret_cast<std::intptr_t>(peers_[rank].base));
  }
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

void Peers::make_helper_windows(MPI_Comm comm) {
  ticket_ = windows_with_helpers.take();
  if (!all_agree(comm, ticket_ != nullptr)) return ticket_.reset();
  const QuietErrors quiet{comm};
  const auto made = [&](int status, MPI_Win& window) {
    if (status == MPI_SUCCESS) PMPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    if (!all_agree(comm, status == MPI_SUCCESS)) window = MPI_WIN_NULL;
    return window != MPI_WIN_NULL;
  };
  const MPI_Aint length = to_offset(Control::size(size()) + Control::parcel_room).value();
  if (!share_a_node() &&
      !made(PMPI_Win_create(controls_, length, 1, MPI_INFO_NULL, comm, &control_window_),
            control_window_)) {
    return;
  }
  const Peer& own = peers_[rank_];
  const MPI_Aint lead = reinterpret_cast<MPI_Aint>(own.base) - own.shadow_start();
  are_reachable_ =
      made(is_dynamic() ? PMPI_Win_create_dynamic(MPI_INFO_NULL, comm, &shadow_)
                        : PMPI_Win_create(displace(own.base, Offset{-lead}), own.size + lead, 1,
                                          MPI_INFO_NULL, comm, &shadow_),
           shadow_);
  if (are_reachable_) check_private(PMPI_Win_lock_all(MPI_MODE_NOCHECK, shadow_));
  if (!are_reachable_ || share_a_node() || is_dynamic()) return;
  messages_ = create_twin(comm);
  if (!all_agree(comm, messages_ != MPI_COMM_NULL) && messages_ != MPI_COMM_NULL)
    PMPI_Comm_free(&messages_);
}

Peers::~Peers() {
  if (group_ == MPI_GROUP_NULL) return;
  // Without `free`, other ranks may still write here.
  std::ignore = new (std::nothrow) std::array{std::move(own_control_), std::move(own_memory_)};
}

void Peers::free() {
  // First, as the MPI may refuse: the window is then as it was.
  if (window_ != MPI_WIN_NULL && flavor_ != Flavor::allocate && !is_shared_)
    check(PMPI_Win_free(&window_));
  if (shadow_ != MPI_WIN_NULL) check_private(PMPI_Win_unlock_all(shadow_));
  for (MPI_Win* helper : {&shadow_, &control_window_}) {
    if (*helper != MPI_WIN_NULL) check_private(PMPI_Win_free(helper));
  }
  // The shadow may not outlive memory that the MPI allocated.
  if (window_ != MPI_WIN_NULL) check(PMPI_Win_free(&window_));
  if (messages_ != MPI_COMM_NULL) PMPI_Comm_free(&messages_);
  if (group_ != MPI_GROUP_NULL) PMPI_Group_free(&group_);
}

}  // namespace allfold::mpi::rma
