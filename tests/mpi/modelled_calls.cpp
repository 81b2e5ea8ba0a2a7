#include "modelled_calls.hpp"

#include <algorithm>
#include <numeric>

namespace allfold::testing {
namespace {

constexpr std::byte send_guard{0x5e};
constexpr std::byte receive_guard{0xac};

std::byte* base_or_null(const std::optional<ExpectedBuffer>& buffer) {
  return buffer ? buffer->actual.base() : nullptr;
}

}  // namespace

Communicators::Communicators() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_split(MPI_COMM_WORLD, 0, rank % 2 == 0 ? rank : -rank, &all_[2]);
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &all_[3]);
}

Communicators::~Communicators() {
  MPI_Comm_free(&all_[2]);
  MPI_Comm_free(&all_[3]);
}

mpi::Reason move_as_drop_in(const mpi::MoveArguments& arguments, MPI_Comm comm) {
  const auto refuse = [] { return MPI_ERR_OTHER; };
  const mpi::OwnCall native{refuse};
  return mpi::perform(arguments, {comm, {}, &native});
}

ModelledCall::ModelledCall(std::uint64_t seed, MPI_Comm comm, Collective first, Collective last)
    : seed_{seed},
      shared_{seed},
      kind_{
          static_cast<Collective>(draw(shared_, static_cast<int>(first), static_cast<int>(last)))},
      in_place_{draw(shared_, 0, 1) == 0} {
  MPI_Comm_rank(comm, &rank_);
  MPI_Comm_size(comm, &ranks_);
  own_.seed(seed * 1000 + static_cast<std::uint64_t>(rank_));
  if (has_root(kind_)) root_ = draw(shared_, 0, ranks_ - 1);
  in_place_ &= rank_ == root_ || !has_root(kind_);
}

void ModelledCall::draw_counts(std::size_t item_size, int size_bits) {
  const auto draw_count = [&] {
    const int bits = std::max(draw(shared_, 0, size_bits), draw(shared_, -size_bits, size_bits));
    return draw(shared_, 0, (1 << bits) / static_cast<int>(item_size) + 1);
  };
  varies_ = (kind_ == Collective::reduce_scatter || kind_ > Collective::bcast) &&
            draw(shared_, 0, 1) == 0;
  counts_.assign(ranks_, draw_count());
  if (varies_) std::ranges::generate(counts_, draw_count);
}

std::string ModelledCall::description() const {
  return fmt::format("seed {}: collective {}, rank {} of {}, root {}, count {}{}{}", seed_,
                     static_cast<int>(kind_), rank_, ranks_, root_, counts_[rank_],
                     varies_ ? ", varying" : "", in_place_ ? ", in place" : "");
}

std::vector<const ModelledBuffer*> ModelledCall::buffers() const {
  std::vector<const ModelledBuffer*> present;
  if (send_) present.push_back(&send_->actual);
  if (receive_) present.push_back(&receive_->actual);
  return present;
}

bool ModelledCall::is_right() const {
  return (!send_ || send_->actual == send_->expected) &&
         (!receive_ || receive_->actual == receive_->expected);
}

ModelledFold::ModelledFold(std::uint64_t seed, MPI_Comm comm, int size_bits)
    : ModelledCall{seed, comm, Collective::allreduce, Collective::exscan} {
  const ModelledType& type = reduction_.type();
  draw_counts(type.size(), size_bits);
  const bool scatters = kind_ == Collective::reduce_scatter;
  const std::size_t count = counts_[rank_];
  const std::size_t sent = scatters ? std::reduce(counts_.begin(), counts_.end()) : count;
  const std::size_t start = scatters ? std::reduce(counts_.begin(), counts_.begin() + rank_) : 0;
  const int last = kind_ == Collective::scan     ? rank_
                   : kind_ == Collective::exscan ? rank_ - 1
                                                 : ranks_ - 1;
  const bool is_owed = last >= 0 && (kind_ != Collective::reduce || rank_ == root_);

  (in_place_ ? receive_ : send_)
      .emplace(type, sent, send_guard)
      .fill(reduction_.input(rank_, sent));
  if (!is_owed) return;
  if (!in_place_) receive_.emplace(type, count, receive_guard);
  receive_->expected.put(reduction_.fold(0, last, start, count));
}

mpi::ReductionArguments ModelledFold::arguments() const {
  return {kind_,
          in_place_ ? MPI_IN_PLACE : base_or_null(send_),
          base_or_null(receive_),
          varies_ ? mpi::Amount{.counts = counts_.data()} : mpi::Amount{counts_[0]},
          reduction_.type().handle(),
          reduction_.op(),
          root_};
}

ModelledMove::ModelledMove(std::uint64_t seed, MPI_Comm comm)
    : ModelledCall{seed, comm, Collective::bcast, Collective::allgather} {
  constexpr std::array elements{element_of<std::uint8_t>, element_of<int>, element_of<double>,
                                element_of<Loc<short, int>>};
  Random same_signature = shared_;
  send_type_.emplace(same_signature, own_, elements);
  receive_type_.emplace(shared_, own_, elements);
  draw_counts(send_type_->size(), 18);
  const std::size_t whole = draw_displacements();
  const std::size_t count = counts_[rank_];
  const bool is_root = rank_ == root_;

  if (kind_ == Collective::bcast) {
    in_place_ = false;
    receive_.emplace(*receive_type_, count, receive_guard).expected.put(block(root_));
    if (is_root) receive_->fill(block(root_));
  } else if (kind_ == Collective::scatter) {
    if (is_root) send_.emplace(*send_type_, whole, send_guard);
    for (int rank = 0; is_root && rank < ranks_; ++rank)
      send_->fill(block(rank), displacements_[rank]);
    if (!in_place_)
      receive_.emplace(*receive_type_, count, receive_guard).expected.put(block(rank_));
  } else {
    if (!in_place_) send_.emplace(*send_type_, count, send_guard).fill(block(rank_));
    if (!is_root && kind_ == Collective::gather) return;
    receive_.emplace(*receive_type_, whole, receive_guard);
    for (int rank = 0; rank < ranks_; ++rank)
      receive_->expected.put(block(rank), displacements_[rank]);
    if (in_place_) receive_->fill(block(rank_), displacements_[rank_]);
  }
}

std::size_t ModelledMove::draw_displacements() {
  std::vector<int> order(ranks_);
  std::iota(order.begin(), order.end(), 0);
  if (varies_) std::ranges::shuffle(order, own_);
  displacements_.resize(ranks_);
  int end = 0;
  for (const int rank : order) {
    displacements_[rank] = end + (varies_ ? draw(own_, 0, 2) : 0);
    end = displacements_[rank] + counts_[rank];
  }
  return end;
}

Packed ModelledMove::block(int rank) const {
  Packed bytes(counts_[rank] * send_type_->size());
  auto state = static_cast<std::uint32_t>(seed_ * 131 + rank);
  for (std::byte& byte : bytes)
    byte = static_cast<std::byte>((state = state * 1664525 + 1013904223) >> 24);
  return bytes;
}

mpi::MoveArguments ModelledMove::arguments() const {
  const auto amount = [&](bool is_significant, bool is_divided) -> mpi::Amount {
    if (!varies_ || !is_divided) return {is_significant ? counts_[rank_] : -1};
    return {0, is_significant ? counts_.data() : nullptr,
            is_significant ? displacements_.data() : nullptr};
  };
  const bool scatters = kind_ == Collective::scatter;
  mpi::MoveArguments arguments{kind_,
                               in_place_ && !scatters ? MPI_IN_PLACE : base_or_null(send_),
                               amount(send_.has_value(), scatters),
                               send_ ? send_type_->handle() : MPI_DATATYPE_NULL,
                               in_place_ && scatters ? MPI_IN_PLACE : base_or_null(receive_),
                               amount(receive_.has_value(), !scatters),
                               receive_ ? receive_type_->handle() : MPI_DATATYPE_NULL,
                               root_};
  if (kind_ == Collective::bcast) {
    arguments.send = arguments.receive;
    arguments.send_amount = arguments.receive_amount;
    arguments.send_type = arguments.receive_type;
  }
  return arguments;
}

}  // namespace allfold::testing
