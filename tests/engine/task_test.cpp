// The engine without an MPI: ranks are threads.
#include <gtest/gtest.h>

#include <latch>
#include <list>
#include <numeric>

#include "engine/compression/streams.hpp"
#include "support/drawn_collective.hpp"
#include "thread_ranks.hpp"

namespace allfold::testing {
namespace {

using engine::Startup;
using engine::Team;

const Layout one_double = Layout::of(element_of<double>);
const Layout spaced_double = one_double.resized({}, Offset{2 * sizeof(double)});

Call call_for(DrawnCollective& drawn, int rank) {
  const CollectiveTraits& traits = traits_of(drawn.kind);
  Call call{.kind = drawn.kind,
            .root = drawn.root,
            .shares_vary = drawn.varies,
            .in_place = drawn.in_place,
            .sizes_must_match = true};
  const auto take = [&](DrawnCollective::Side& side, BufferTraits buffer,
                        Shares& shares) -> Buffer {
    const Layout* layout = side.stride == 1 ? &one_double : &spaced_double;
    if (!buffer.counts(rank == drawn.root)) return {nullptr, {}, layout};
    std::vector<Shares::Share> listed;
    listed.reserve(side.counts.size());
    for (std::size_t block = 0; block < side.counts.size(); ++block)
      listed.push_back({Count{side.counts[block]}, side.starts[block]});
    if (buffer.is_divided) shares = drawn.varies ? Shares{listed} : Shares{listed[0].count};
    return {side.data(), Count{std::reduce(side.counts.begin(), side.counts.end())}, layout};
  };
  call.send = take(drawn.send, traits.send, call.send_shares);
  call.receive = take(drawn.receive, traits.receive, call.receive_shares);
  if (!drawn.in_place) return call;
  if (traits.reduces) {
    call.send.base = call.receive.base = drawn.receive.data();
  } else if (drawn.kind == Collective::scatter) {
    const ConstBuffer own = call.send_block(rank);
    call.receive = {const_cast<void*>(own.base), own.count, own.layout};
  } else if (drawn.kind == Collective::alltoall) {
    call.send = call.receive;
    call.send_shares = call.receive_shares;
  } else {
    call.send = call.receive_block(rank);
  }
  return call;
}

Call allreduce_of(std::vector<double>& data) {
  const Buffer buffer{data.data(), Count{data.size()}, &one_double};
  return {.kind = Collective::allreduce, .send = buffer, .receive = buffer, .in_place = true};
}

class Placed : public ::testing::TestWithParam<std::vector<int>> {};
INSTANTIATE_TEST_SUITE_P(Engine, Placed,
                         ::testing::Values(std::vector{0, 0}, std::vector{0, 0, 0},
                                           std::vector{0, 1}, std::vector{0, 1, 0, 1, 2}));

// Up to three calls are under way at a time, and blocking ones come between them.
TEST_P(Placed, EveryMixOfFeaturesMatchesThePlainReference) {
  on_thread_ranks(GetParam(), [&](Team& team, const Startup& startup) {
    struct Running {
      DrawnCollective drawn;
      std::optional<PlannedCall> planned;
    };
    std::list<Running> running;
    const auto end_oldest = [&] {
      running.front().planned->wait();
      EXPECT_TRUE(running.front().drawn.is_right()) << running.front().drawn.description();
      running.pop_front();
    };
    const std::uint64_t first = 1000 * (GetParam().size() + GetParam()[1]);
    for (std::uint64_t seed = first; seed < first + 150; ++seed) {
      DrawnCollective drawn{seed, team.rank(), team.ranks()};
      if (drawn.must_be_refused()) continue;
      running.emplace_back(drawn);
      DrawnCollective& kept = running.back().drawn;
      kept.fill(0);
      const auto op = only_moves(kept.kind) ? std::nullopt : std::optional<Op>{kept.op};
      engine::Task& task = running.back()
                               .planned
                               .emplace(team, startup, call_for(kept, team.rank()),
                                        engine::Terms{op, kept.averages, kept.options, kept.timing})
                               .task;
      kept.timing == Timing::blocking ? task.run() : task.start();
      if (running.size() > 3) end_oldest();
    }
    while (!running.empty()) end_oldest();
  });
}

TEST_P(Placed, ACallAdvancesWhileAllButOneRankSleep) {
  for (const std::size_t count : {1, 400'000}) {
    std::latch has_ended{1};
    on_thread_ranks(GetParam(), [&](Team& team, const Startup& startup) {
      std::vector<double> data(count, 1);
      PlannedCall planned{
          team, startup, allreduce_of(data), {.op = sum, .timing = Timing::nonblocking}};
      planned.task.start();
      if (team.rank() != 0) has_ended.wait();
      planned.wait();
      if (team.rank() == 0) has_ended.count_down();
      EXPECT_EQ(data, std::vector<double>(count, team.ranks()));
    });
  }
}

TEST_P(Placed, RanksOnDifferentRoutesAllGetAnError) {
  for (const Timing timing : {Timing::blocking, Timing::nonblocking}) {
    on_thread_ranks(GetParam(), [&](Team& team, const Startup& startup) {
      std::vector<double> data(1000, 1);
      engine::Terms terms{.op = sum, .options = {.error_bound = 0.1}, .timing = timing};
      const PlannedCall opens_the_link{team, startup, allreduce_of(data), terms};
      if (team.rank() == 0) terms.options = {};
      PlannedCall planned{team, startup, allreduce_of(data), terms};
      EXPECT_THROW(
          {
            timing == Timing::blocking ? planned.task.run() : planned.task.start();
            planned.wait();
          },
          Error);
    });
  }
}

// The first round of a long or an empty call holds no data.
TEST(Engine, NoRankTakesAVoteOrATokenForData) {
  const Layout one_byte = Layout::of(element_of<std::uint8_t>);
  for (const std::size_t other_length : {0, 1 << 20}) {
    on_thread_ranks({0, 0}, [&](Team& team, const Startup& startup) {
      std::vector<std::uint8_t> data(1 << 20);
      const auto add = [&](std::size_t length) {
        const Buffer buffer{data.data(), Count{length}, &one_byte};
        const Call call{
            .kind = Collective::allreduce, .send = buffer, .receive = buffer, .in_place = true};
        PlannedCall{team, startup, call, {.op = sum}}.task.run();
      };
      add(1);
      EXPECT_THROW(add(team.rank() == 0 ? 1 : other_length), Error);
    });
  }
}

TEST(Engine, ACompressedSumHasTheSameBitsOnAnyNodes) {
  std::vector<std::vector<double>> results;
  for (const std::vector<int>& nodes :
       {std::vector{0, 1, 2, 3}, {0, 0, 1, 1}, {0, 1, 1, 1}, {0, 0, 0, 0}}) {
    on_thread_ranks(nodes, [&](Team& team, const Startup& startup) {
      std::vector<double> data(50'000);
      for (std::size_t at = 0; at < data.size(); ++at)
        data[at] = std::sin(static_cast<double>(at) / 99 + team.rank());
      PlannedCall{team, startup, allreduce_of(data), {.op = sum, .options = {.error_bound = 1e-3}}}
          .task.run();
      EXPECT_EQ(team.calls(), 1) << "a poll came first";
      if (team.rank() == 0) results.push_back(data);
    });
    EXPECT_EQ(results.back(), results.front());
  }
}

}  // namespace
}  // namespace allfold::testing
