#include "mpi/forwarded_move.hpp"

#include <dlfcn.h>

#include <numeric>

#include "memory/device/staged_payload.hpp"
#include "mpi/owned_type.hpp"
#include "mpi/status.hpp"

namespace allfold::mpi {
namespace {

#ifdef ALLFOLD_HAS_LARGE_COUNTS
using NativeStart = MPI_Aint;
#else
using NativeStart = int;
#endif

bool mpi_is_cuda_aware() {
  static const bool is_aware = [] {
    void* query = dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support");
    return query != nullptr && reinterpret_cast<int (*)()>(query)() == 1;
  }();
  return is_aware;
}

/// One buffer of a mover, and its blocks.
struct Side {
  ConstBuffer whole;
  Shares shares;
  int blocks;

  [[nodiscard]] ConstBuffer block(int index) const { return shares.block(whole, index); }
};

/// A side as an array of equal units without holes: where it lies, or else packed in host memory.
class FlatSide {
 public:
  FlatSide(const Side& side, Bytes unit, bool is_listed)
      : side_{side}, where_{memory::residence_of(side.shares, side.whole, side.blocks)} {
    for (int index = 0; index < (is_listed ? side.blocks : 1); ++index)
      counts.push_back(narrow<NativeCount>((side.block(index).size() / unit).value(), "a count"));
    if (side.whole.size().is_zero()) {
      starts.resize(counts.size());
    } else if (!lies_flat(unit)) {
      pack(unit);
    }
  }

  /// Never null, which MPICH refuses even for some empty buffers.
  [[nodiscard]] void* data() {
    if (side_.whole.size().is_zero()) return this;
    return packed_.size() != 0
               ? packed_.data()
               : side_.whole.layout->first_byte(const_cast<void*>(side_.whole.base));
  }

  void unpack() const {
    if (packed_.size() == 0) return;
    for_each_block({.receive = where_}, [](auto& payload, const ConstBuffer& block, auto bytes) {
      payload.decode(bytes, {const_cast<void*>(block.base), block.count, block.layout}, Count{});
    });
  }

  std::vector<NativeCount> counts;
  std::vector<NativeStart> starts;

 private:
  bool lies_flat(Bytes unit) {
    const Layout& layout = *side_.whole.layout;
    const bool is_single = side_.blocks == 1 && side_.shares.of(0).first == 0;
    if (!layout.is_packed(is_single ? side_.whole.count : Count{2}) ||
        (where_.is_on_device() && !mpi_is_cuda_aware())) {
      return false;
    }
    const auto step = narrow<std::int64_t>(unit.value());
    for (int index = 0; index < std::ssize(counts); ++index) {
      const std::int64_t start = static_cast<const std::byte*>(side_.block(index).base) -
                                 static_cast<const std::byte*>(side_.whole.base);
      if (start % step != 0 || !std::in_range<NativeStart>(start / step)) return false;
      starts.push_back(static_cast<NativeStart>(start / step));
    }
    return true;
  }

  // A receive buffer is packed too: it may hold the input, or be longer than what arrives.
  void pack(Bytes unit) {
    packed_ = memory::Allocation{side_.whole.size()};
    starts.clear();
    if (where_.is_on_device()) memory::await_user_stream(nullptr, where_);
    for_each_block({.send = where_}, [&](auto& payload, const ConstBuffer& block, auto bytes) {
      starts.push_back(
          narrow<NativeStart>((bytes.data() - packed_.data()) / unit.value(), "a displacement"));
      if (!bytes.empty()) payload.encode(block, Count{}, bytes);
    });
  }

  void for_each_block(const memory::StagedPayload::Sides& sides, const auto& visit) const {
    memory::BytePayload plain;
    std::optional<memory::StagedPayload> staged;
    if (where_.is_on_device()) staged.emplace(plain, std::nullopt, sides);
    memory::Payload& payload = staged ? static_cast<memory::Payload&>(*staged) : plain;
    std::span<std::byte> rest = packed_.bytes();
    for (int index = 0; index < side_.blocks; ++index) {
      const ConstBuffer block = side_.block(index);
      visit(payload, block, rest.first(block.size().value()));
      rest = rest.subspan(block.size().value());
    }
    payload.finish();
  }

  const Side& side_;
  memory::Residence where_;
  memory::Allocation packed_;
};

/// It is the same on all ranks, except in a gatherv or scatterv, whose messages go one by one.
Bytes unit_for(const Call& call, const Side& from, const Side& to, int ranks) {
  std::size_t common = 0;
  Bytes longest;
  for (const Side* side : {&from, &to}) {
    for (int index = 0; index < (call.shares_vary ? side->blocks : 1); ++index) {
      common = std::gcd(common, side->block(index).size().value());
      longest = std::max(longest, side->block(index).size());
    }
  }
  const std::size_t shares = call.kind == Collective::bcast ? 1 : ranks;
  return counts_in_bytes(longest.times(shares).value()) ? Bytes{1} : Bytes{common};
}

int move_listed_shares(const Call& call, const void* send, const FlatSide& from, void* receive,
                       const FlatSide& to, MPI_Datatype type, MPI_Comm comm) {
  if (call.kind == Collective::scatter) {
    return ALLFOLD_WIDEST(PMPI_Scatterv)(send, from.counts.data(), from.starts.data(), type,
                                         receive, to.counts[0], type, call.root, comm);
  }
  if (call.kind == Collective::gather) {
    return ALLFOLD_WIDEST(PMPI_Gatherv)(send, from.counts[0], type, receive, to.counts.data(),
                                        to.starts.data(), type, call.root, comm);
  }
  return ALLFOLD_WIDEST(PMPI_Allgatherv)(send, from.counts[0], type, receive, to.counts.data(),
                                         to.starts.data(), type, comm);
}

}  // namespace

void forward_move(const CheckedMove& move, const CommunicatorState& comm) {
  const Call& call = move.call;
  const bool scatters = call.kind == Collective::scatter;
  const auto side_of = [&](const ConstBuffer& buffer, bool may_be_divided) -> Side {
    if (may_be_divided && move.blocks != 0) return {buffer, call.shares, move.blocks};
    const Count count = call.in_place ? Count{} : buffer.count;
    return {{buffer.base, count, buffer.layout}, Shares{count}, 1};
  };
  const Side sent = side_of(call.send, scatters);
  const Side received = side_of(call.receive, !scatters);
  const Bytes unit = unit_for(call, sent, received, comm.size() + comm.remote_size());
  const OwnedType wide = unit != Bytes{1} ? OwnedType::of_bytes(unit) : OwnedType{};
  const MPI_Datatype type = unit != Bytes{1} ? wide.handle() : MPI_BYTE;

  FlatSide from{sent, unit, call.shares_vary};
  FlatSide to{received, unit, call.shares_vary};
  const void* send = call.in_place && !scatters ? MPI_IN_PLACE : from.data();
  void* receive = call.in_place && scatters ? MPI_IN_PLACE : to.data();
  if (call.shares_vary) {
    check(move_listed_shares(call, send, from, receive, to, type, comm.handle()));
  } else {
    FlatSide& target = call.kind == Collective::bcast && move.send_type ? from : to;
    check(move_equal_shares(call.kind, send, narrow<int>(from.counts[0]),
                            &target == &to ? receive : from.data(), narrow<int>(target.counts[0]),
                            type, call.root, comm.handle()));
  }
  to.unpack();
}

}  // namespace allfold::mpi
