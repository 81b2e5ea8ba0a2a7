#include "mpi/compression/vote.hpp"

#include <array>
#include <bit>

#include "mpi/status.hpp"

namespace allfold::mpi::compression {
namespace {

using Word = std::uint64_t;

constexpr std::array voted_scalars{Scalar::float16, Scalar::bfloat16, Scalar::float32,
                                   Scalar::float64, Scalar::byte};

/// The ranks' ballots are added, modulo 2^64. Equal hashes add up to a multiple of one's own.
struct Ballot {
  Word terms;
  Word shared_sizes;
  Word balance;  ///< A hash of each share, less the hash of what its other end expects.
  Word bytes;
  Word threaded_ranks;
  std::array<Word, voted_scalars.size()> holders;
};

Word mix(Word hash, Word value) {
  hash = (std::rotl(hash, 29) + value + 1) * 0x9e3779b97f4a7c15;
  hash = (hash ^ (hash >> 32)) * 0xd6e8feb86659fd93;
  return hash ^ (hash >> 32);
}

Word mix(Word hash, std::optional<double> value) {
  return value ? mix(mix(hash, Word{1}), std::bit_cast<Word>(*value)) : mix(hash, Word{0});
}

Word hash_of(const Call& call, const Terms& terms) {
  const auto& [bound, fill] = terms.tolerance;
  Word hash = mix(mix(0, bound ? std::optional{*bound + 0.0} : bound), fill);
  hash = mix(hash, static_cast<Word>(terms.op ? terms.op->builtin() : no_op));
  hash = mix(mix(hash, static_cast<Word>(call.kind)), static_cast<Word>(call.root));
  hash = mix(hash, static_cast<Word>(std::min(terms.threads, 1)));
  return mix(hash, terms.op && terms.reproducible ? Word{1} : Word{0});
}

void enter_sizes(Ballot& ballot, const Call& call, int rank, int ranks) {
  using enum Collective;
  const bool is_send_divided = call.kind == scatter || call.kind == reduce_scatter;
  const ConstBuffer whole = is_send_divided ? call.send : ConstBuffer(call.receive);
  const ConstBuffer own = is_send_divided ? ConstBuffer(call.receive) : call.send;
  const auto hash_of_share = [&](int owner) {
    return mix(mix(0, Word(owner)), (call.shares.of(owner).count * whole.layout->size()).value());
  };
  const bool speaks = rank == call.root;
  if (!schedule::has_shares(call.kind)) {
    const Word size = std::max(call.send.size(), call.receive.size()).value();
    ballot.shared_sizes = mix(0, size);
    ballot.bytes = speaks ? size : 0;
    return;
  }
  Word all_shares = 0;
  if (speaks || !has_root(call.kind)) {
    for (int owner = 0; owner < ranks; ++owner) all_shares += hash_of_share(owner);
  }
  ballot.shared_sizes = has_root(call.kind) ? 0 : all_shares;
  ballot.balance = mix(mix(0, Word(rank)), own.size().value()) - (speaks ? all_shares : 0);
  ballot.bytes = own.size().value();
}

}  // namespace

Outcome hold_vote(const Call& call, const Terms& terms, const CommunicatorState& state,
                  MPI_Comm link) {
  Ballot own{.terms = mix(hash_of(call, terms), state.plain_calls),
             .threaded_ranks = terms.threads > 1 ? 1U : 0U};
  enter_sizes(own, call, state.rank(), state.size());
  const Scalar scalar = scalar_in(call);
  std::ranges::transform(voted_scalars, own.holders.begin(),
                         [&](Scalar one) { return one == scalar ? 1 : 0; });

  Ballot total{};
  check_private(
      PMPI_Allreduce(&own, &total, sizeof own / sizeof(Word), MPI_UINT64_T, MPI_SUM, link));
  const Word ranks = state.size();
  Outcome outcome{total.terms == own.terms * ranks,
                  total.shared_sizes == own.shared_sizes * ranks && total.balance == 0,
                  Scalar::none, Bytes{total.bytes}, total.threaded_ranks != 0};
  for (std::size_t row = 0; row < voted_scalars.size(); ++row) {
    if (total.holders[row] == 0) continue;
    outcome.scalar = outcome.scalar == Scalar::none ? voted_scalars[row] : Scalar::byte;
  }
  return outcome;
}

void require_same_text(const std::string& own, MPI_Comm comm) {
  using Text = std::array<char, 256>;
  Text text{};
  own.copy(text.data(), text.size() - 1);
  int ranks = 0;
  check_private(PMPI_Comm_size(comm, &ranks));
  std::vector<Text> texts(ranks);
  check_private(
      PMPI_Allgather(&text, sizeof text, MPI_BYTE, texts.data(), sizeof text, MPI_BYTE, comm));
  for (int rank = 1; rank < ranks; ++rank) {
    if (texts[rank] == texts[0]) continue;
    fail(ErrorCode::mismatch, "the ranks disagree: rank 0 has {}, but rank {} has {}",
         texts[0].data(), rank, texts[rank].data());
  }
}

void require_agreement(const Outcome& outcome, const Call& call, const Terms& terms,
                       MPI_Comm link) {
  if (!outcome.terms_agree) {
    require_same_text(terms.tolerance.description(), link);
    require_same_text(terms.op ? fmt::format("the op {}", name_of(*terms.op)) : "no op", link);
    require_same_text(terms.threads < 1 ? fmt::format("threads {}", terms.threads) : "threads",
                      link);
    require_same_text(fmt::format("root {}", call.root), link);
    fail(ErrorCode::mismatch,
         "the ranks disagree about this collective, or about whether an earlier one has an "
         "error_bound");
  }
  if (!outcome.sizes_agree) {
    fail(
        ErrorCode::mismatch,
        "the ranks disagree about a count or a type: with an error_bound, each must expect exactly "
        "what is sent");
  }
}

}  // namespace allfold::mpi::compression
