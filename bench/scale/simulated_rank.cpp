#include "simulated_rank.hpp"

#include "cluster.hpp"
#include "engine/task.hpp"
#include "simulated_transport.hpp"

namespace scale {
namespace {

using namespace allfold;
using Word = std::uint32_t;

/// Both sides combine through this, so both pay alike.
void add_words(const void* left, const void* right, void* out, std::size_t count, bool has_data) {
  for (std::size_t index = 0; has_data && index < count; ++index) {
    static_cast<Word*>(out)[index] =
        static_cast<const Word*>(left)[index] + static_cast<const Word*>(right)[index];
  }
  spend_combining(count * sizeof(Word));
}

template <bool has_data>
// NOLINTNEXTLINE(readability-non-const-parameter): MPI's signature.
void add_for_mpi(void* in, void* inout, int* count, MPI_Datatype* /*type*/) {
  add_words(in, inout, inout, *count, has_data);
}

std::span<Word> words_of(const memory::Allocation& memory) {
  return {reinterpret_cast<Word*>(memory.data()), memory.size() / sizeof(Word)};
}

Word operand(std::size_t rank, std::size_t index) {
  return static_cast<Word>((rank + 1) * (index * 2654435761 + 1));
}

/// The sum of the operands of the first `ranks` ranks.
Word total(std::size_t ranks, std::size_t index) {
  return static_cast<Word>(ranks * (ranks + 1) / 2) * operand(0, index);
}

}  // namespace

SimulatedRank::SimulatedRank(Collective kind, std::optional<schedule::Override> wish, bool has_data)
    : kind_{kind}, has_data_{has_data} {
  MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks_);
  MPI_Op_create(has_data ? add_for_mpi<true> : add_for_mpi<false>, 1, &sum_);
  if (wish) {
    startup_ = make_simulated_startup();
    team_ = engine::Team::connect(*startup_);
    team_->options.wish = *wish;
  }
}

void SimulatedRank::prepare(std::size_t count) {
  using enum Collective;
  const bool is_root = rank_ == 0;
  std::size_t inputs = kind_ == reduce_scatter || kind_ == scatter ? ranks_ : 1;
  std::size_t outputs = kind_ == allgather || kind_ == gather ? ranks_ : 1;
  if (!is_root && (kind_ == bcast || kind_ == scatter)) inputs = 0;
  if (is_root ? kind_ == bcast : kind_ == reduce || kind_ == gather) outputs = 0;
  count_ = count;
  input_ = memory::Allocation{Bytes{inputs * count * sizeof(Word)}};
  output_ = memory::Allocation{Bytes{outputs * count * sizeof(Word)}};
  if (!has_data_) return;
  std::ranges::generate(words_of(input_), [&, at = 0UL]() mutable { return operand(rank_, at++); });
  std::ranges::fill(words_of(output_), 0);
}

void SimulatedRank::call() { team_ ? call_allfold(*team_) : call_mpi(); }

void SimulatedRank::call_allfold(engine::Team& team) {
  static const Layout word = Layout::of(Element{Scalar::uint32});
  Call call{kind_,
            0,
            {input_.data(), Count{words_of(input_).size()}, &word},
            {output_.data(), Count{words_of(output_).size()}, &word}};
  if (traits_of(kind_).send.has_shares(rank_ == 0)) call.send_shares = Shares{Count{count_}};
  if (traits_of(kind_).receive.has_shares(rank_ == 0)) call.receive_shares = Shares{Count{count_}};
  const UserOp timed_sum{[&](const void* in, void* inout, std::size_t count) {
                           add_words(in, inout, inout, count, has_data_);
                         },
                         true};
  const engine::Terms terms{only_moves(kind_) ? std::nullopt : std::optional<Op>{timed_sum}};
  const engine::Signature signature = engine::signature_of(call, terms, ranks_, ranks_);
  const engine::Route route = team.route_for(signature, *startup_);
  engine::Task{&team, call, terms, signature, route}.run();
}

void SimulatedRank::call_mpi() {
  void* in = input_.data();
  void* out = output_.data();
  const int count = narrow<int>(count_);
  MPI_Datatype type = MPI_UINT32_T;
  MPI_Comm world = MPI_COMM_WORLD;
  using enum Collective;
  switch (kind_) {
    case allreduce: return void(MPI_Allreduce(in, out, count, type, sum_, world));
    case reduce: return void(MPI_Reduce(in, out, count, type, sum_, 0, world));
    case reduce_scatter: return void(MPI_Reduce_scatter_block(in, out, count, type, sum_, world));
    case scan: return void(MPI_Scan(in, out, count, type, sum_, world));
    case exscan: return void(MPI_Exscan(in, out, count, type, sum_, world));
    case bcast: return void(MPI_Bcast(rank_ == 0 ? in : out, count, type, 0, world));
    case gather: return void(MPI_Gather(in, count, type, out, count, type, 0, world));
    case scatter: return void(MPI_Scatter(in, count, type, out, count, type, 0, world));
    case allgather: return void(MPI_Allgather(in, count, type, out, count, type, world));
    default: fail(ErrorCode::invalid_argument, "{} is not simulated", traits_of(kind_).name);
  }
}

Word SimulatedRank::expected(std::size_t index) const {
  using enum Collective;
  switch (kind_) {
    case reduce_scatter: return total(ranks_, rank_ * count_ + index);
    case scan: return total(rank_ + 1, index);
    case exscan: return total(rank_, index);
    case bcast: return operand(0, index);
    case scatter: return operand(0, rank_ * count_ + index);
    case gather:
    case allgather: return operand(index / count_, index % count_);
    default: return total(ranks_, index);
  }
}

bool SimulatedRank::has_right_result() const {
  if (kind_ == Collective::exscan && rank_ == 0) return true;
  const std::span result = words_of(output_);
  for (std::size_t index = 0; index < result.size(); ++index) {
    if (result[index] != expected(index)) return false;
  }
  return true;
}

}  // namespace scale
