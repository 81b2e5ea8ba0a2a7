#include "engine/compression/poll.hpp"

#include <algorithm>

#include "engine/compression/streams.hpp"
#include "engine/task.hpp"

namespace allfold::engine {
namespace {

using Word = std::uint64_t;

constexpr std::array polled_scalars{Scalar::float16, Scalar::bfloat16, Scalar::float32,
                                    Scalar::float64, Scalar::byte};

/// The ranks' ballots are added, modulo 2^64. Equal hashes add up to a multiple of one's own.
struct Ballot {
  Word signature;
  Word balance;  ///< A hash of each share, less the hash of what its other end expects.
  Word bytes_sent;
  Word threaded_ranks;
  Word sampled;
  Word sampled_as_streams;
  std::array<Word, polled_scalars.size()> holders;
};

Word balance_of(const Call& call, int rank, int ranks) {
  const auto share = [](int from, int to, const ConstBuffer& buffer) {
    return mix(mix(from, to), buffer.size().value());
  };
  if (!only_moves(call.kind) || !has_shares(call.kind)) return 0;
  if (call.kind == Collective::allgather)
    return share(rank, rank, call.send) - share(rank, rank, call.receive_block(rank));

  const CollectiveTraits& traits = traits_of(call.kind);
  Word balance = traits.send.is_divided ? 0 : share(rank, call.root, call.send);
  if (!traits.receive.is_divided) balance -= share(call.root, rank, call.receive);
  for (int peer = 0; peer < ranks && (!traits.has_root || rank == call.root); ++peer) {
    if (traits.send.is_divided) balance += share(rank, peer, call.send_block(peer));
    if (traits.receive.is_divided) balance -= share(peer, rank, call.receive_block(peer));
  }
  return balance;
}

/// Compresses a few chunks from all over the input.
void take_samples(Ballot& ballot, const Call& call, memory::Payload& plain,
                  const StreamCoder& coder, int ranks) {
  constexpr std::size_t samples = 8;
  constexpr Count longest{codec::chunk_length};
  const memory::Allocation values{longest * plain.unit_size()};
  const memory::Allocation stream{coder.capacity(longest)};
  for (std::size_t sample = 0; sample < samples; ++sample) {
    const ConstBuffer input = only_moves(call.kind) && traits_of(call.kind).send.is_divided
                                  ? call.send_block(static_cast<int>(sample * ranks / samples))
                                  : call.send;
    const Count length = std::min(longest, plain.units_in(input));
    if (length.is_zero()) continue;
    const Count first{(plain.units_in(input) - length).value() / (samples - 1) * sample};
    const auto taken = values.bytes().first((length * plain.unit_size()).value());
    const std::byte* view = plain.view(input);
    if (view == nullptr) plain.encode(input, first, taken);
    const std::byte* units =
        view != nullptr ? view + (first * plain.unit_size()).value() : taken.data();
    ballot.sampled += taken.size();
    ballot.sampled_as_streams += coder.encode(units, length, stream.bytes()).value();
  }
}

Ballot add_up(Team& team, const Ballot& own, const Terms& terms) {
  const Layout word = Layout::of(element_of<Word>);
  constexpr Count words{sizeof own / sizeof(Word)};
  Ballot total{};
  Call call{Collective::allreduce, 0, {&own, words, &word}, {&total, words, &word}};
  // The library's form is never forwarded.
  const Terms adding{.op = sum};
  Signature signature = signature_of(call, adding, team.ranks(), team.ranks());
  // So that no plain call of the program's passes for a poll.
  signature.shares_hash = static_cast<Word>(terms.client) + 1;
  const Route route = plan(team.facts(), signature);
  Task{&team, call, adding, signature, route}.follow_path();
  return total;
}

}  // namespace

Census take_poll(Team& team, const Call& call, const Terms& terms, const Signature& signature,
                 memory::Payload& plain, const StreamCoder& coder) {
  const Scalar scalar = scalar_in(call);
  Ballot own{.signature = signature.hash(),
             .balance = balance_of(call, team.rank(), team.ranks()),
             .bytes_sent = call.send.size().value(),
             .threaded_ranks = terms.options.threads > 1 ? 1U : 0U};
  std::ranges::transform(polled_scalars, own.holders.begin(),
                         [&](Scalar one) { return one == scalar ? 1 : 0; });
  if (scalar != Scalar::byte && call.send.size().times(team.ranks()) >= least_sampled_size)
    take_samples(own, call, plain, coder, team.ranks());

  const Ballot total = add_up(team, own, terms);
  const Word ranks = team.ranks();
  const Bytes sent{total.bytes_sent / (call.kind == Collective::alltoall ? ranks : 1)};
  Census census{total.signature == own.signature * ranks && total.balance == 0, Scalar::none,
                has_private_sizes(call.kind, call.shares_vary) ? sent : signature.whole,
                total.threaded_ranks != 0,
                total.sampled_as_streams <= total.sampled - total.sampled / 32};
  for (std::size_t row = 0; row < polled_scalars.size(); ++row) {
    if (total.holders[row] != 0)
      census.scalar = census.scalar == Scalar::none ? polled_scalars[row] : Scalar::byte;
  }
  return census;
}

}  // namespace allfold::engine
