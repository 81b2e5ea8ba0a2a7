#include "mpi/device/mirrored_move.hpp"

#include <dlfcn.h>

#include "memory/copy_payload.hpp"
#include "memory/device/staged_payload.hpp"
#include "mpi/datatype.hpp"
#include "mpi/packed_move.hpp"
#include "mpi/status.hpp"

namespace allfold::mpi {
namespace {

bool mpi_is_cuda_aware() {
  static const bool is_aware = [] {
    void* query = dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support");
    return query != nullptr && reinterpret_cast<int (*)()>(query)() == 1;
  }();
  return is_aware;
}

/// One significant buffer of a mover, and its copy on the host if it needs one.
class Mirror {
 public:
  Mirror(const void* base, const Amount& amount, const AnyType& type, int blocks, MPI_Comm comm)
      : type_{type, comm}, blocks_{blocks}, user_{const_cast<void*>(base), {}, &type_.layout()} {
    shares_ = amount.shares(blocks, user_.count);
    where_ = memory::residence_of(shares_, user_, blocks);
    if (!where_.is_on_device()) return;
    const Shares::Share hull = shares_.hull(blocks);
    const Buffer staged = staging_.emplace(type_.layout(), hull.count).first(hull.count);
    host_ = {item_at(staged, -hull.first), user_.count, user_.layout};
    memory::await_user_stream(nullptr, where_);
    copy(user_, host_, {.send = where_});
  }

  [[nodiscard]] void* base() const { return staging_ ? host_.base : user_.base; }

  void copy_back() const {
    if (staging_) copy(host_, user_, {.receive = where_});
  }

 private:
  void copy(const Buffer& from, const Buffer& to, const memory::StagedPayload::Sides& sides) const {
    memory::BytePayload bytes;
    memory::StagedPayload payload{bytes, std::nullopt, sides};
    for (int block = 0; block < blocks_; ++block)
      memory::copy_payload(payload, shares_.block(from, block), shares_.block(to, block));
    payload.finish();
  }

  Datatype type_;
  int blocks_;
  Buffer user_;
  Shares shares_;
  memory::Residence where_;
  std::optional<memory::Staging> staging_;
  Buffer host_{};
};

}  // namespace

void forward_move(const MoveArguments& arguments, const Caller& caller,
                  const CommunicatorState& comm) {
  const Collective kind = arguments.kind;
  if (memory::device() == nullptr || arguments.root == MPI_PROC_NULL)
    return move_natively(arguments, caller, comm);
  if (mpi_is_cuda_aware()) return check((*caller.native)(arguments.send, arguments.receive));
  int peers = comm.size();
  if (comm.is_inter()) check(PMPI_Comm_remote_size(caller.comm, &peers));
  const bool is_root = arguments.root == (comm.is_inter() ? MPI_ROOT : comm.rank());
  const bool has_own_block = kind == Collective::allgather || !is_root || !comm.is_inter();
  const bool sends =
      kind == Collective::scatter ? is_root : kind != Collective::bcast && has_own_block;
  const bool receives =
      kind == Collective::gather ? is_root : kind == Collective::bcast || has_own_block;

  // The receive buffer is copied in too: it may be the input, or longer than what arrives.
  std::optional<Mirror> send;
  std::optional<Mirror> receive;
  if (sends && arguments.send != MPI_IN_PLACE) {
    send.emplace(arguments.send, arguments.send_amount, arguments.send_type,
                 kind == Collective::scatter ? peers : 1, caller.comm);
  }
  if (receives && arguments.receive != MPI_IN_PLACE) {
    const bool is_divided = kind == Collective::gather || kind == Collective::allgather;
    receive.emplace(arguments.receive, arguments.receive_amount, arguments.receive_type,
                    is_divided ? peers : 1, caller.comm);
  }
  MoveArguments on_host = arguments;
  if (receive) on_host.receive = receive->base();
  if (send || kind == Collective::bcast) on_host.send = send ? send->base() : on_host.receive;
  move_natively(on_host, caller, comm);
  if (receive && !(kind == Collective::bcast && is_root)) receive->copy_back();
}

}  // namespace allfold::mpi
