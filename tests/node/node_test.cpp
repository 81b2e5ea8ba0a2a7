// Threads stand in for ranks here, so that many more can be tried than the launcher would start.
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <numeric>
#include <thread>

#include "memory/plain_payload.hpp"
#include "node/collectives.hpp"
#include "node/segment.hpp"
#include "node/short_fold.hpp"
#include "on_ranks.hpp"
#include "support/expect_error.hpp"
#include "support/random_layout.hpp"

namespace allfold::testing {
namespace {

std::size_t random_count(Random& random, int most_bits) {
  return draw<std::size_t>(random, 1, std::size_t{1} << draw(random, 0, most_bits));
}

class Ranks : public ::testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(Node, Ranks, ::testing::Values(2, 3, 8, 37));

TEST_P(Ranks, ASlotKeepsItsDataUntilEveryRankHasReleasedIt) {
  on_ranks(GetParam(), [](Channel& channel) {
    Random shared{1};
    Random own{static_cast<std::uint64_t>(channel.rank())};
    int writer = 0;
    for (int step = 0; step < 1500; ++step) {
      // One rank writes for a long while and waits for nobody, so only slot reuse holds it back.
      if (step % 100 == 0) writer = draw(shared, 0, channel.ranks() - 1);
      const std::size_t size = std::min(random_count(shared, 18), channel.max_slot_size().value());
      const node::Round round = channel.open(Bytes{size});
      const auto mark = static_cast<std::byte>(step);
      if (channel.rank() == writer) {
        std::fill_n(channel.claim(round), size, mark);
        channel.publish(round);
      } else {
        const std::byte* slot = channel.await(round, writer);
        if (draw(own, 0, 40) == 0) std::this_thread::sleep_for(std::chrono::microseconds{200});
        EXPECT_TRUE(slot[0] == mark && slot[size / 2] == mark && slot[size - 1] == mark) << step;
      }
      channel.release(round);
    }
  });
}

TEST_P(Ranks, AllreduceSumsAtEverySize) {
  on_ranks(GetParam(), [](Channel& channel) {
    const Layout layout = Layout::of(element_of<int>);
    memory::ElementPayload payload{sum, element_of<int>};
    Random shared{2};
    for (int step = 0; step < 60; ++step) {
      std::vector<int> data(random_count(shared, 17));
      std::iota(data.begin(), data.end(), channel.rank());
      const Buffer buffer{data.data(), Count{data.size()}, &layout};
      node::try_perform(channel, payload, in_place(Collective::allreduce, buffer));
      const int ranks = channel.ranks();
      int expected = ranks * (ranks - 1) / 2 - ranks;
      EXPECT_TRUE(
          std::ranges::all_of(data, [&](int value) { return value == (expected += ranks); }));
    }
  });
}

TEST_P(Ranks, EveryFoldIsRightAtEverySize) {
  on_ranks(GetParam(), [](Channel& channel) {
    const Layout layout = Layout::of(element_of<int>);
    memory::ElementPayload payload{sum, element_of<int>};
    Random shared{3};
    for (int step = 0; step < 60; ++step) {
      const Collective kind =
          std::array{Collective::reduce, Collective::scan, Collective::exscan}.at(step % 3);
      const int root = draw(shared, 0, channel.ranks() - 1);
      std::vector<int> data(random_count(shared, 17));
      std::iota(data.begin(), data.end(), 0);
      Call call = in_place(kind, {data.data(), Count{data.size()}, &layout});
      call.root = root;
      node::try_perform(channel, payload, call);
      const int operands =
          std::max(1, node::role_in(kind, root, channel.rank(), channel.ranks()).operands);
      int expected = -operands;
      EXPECT_TRUE(
          std::ranges::all_of(data, [&](int value) { return value == (expected += operands); }));
    }
  });
}

TEST_P(Ranks, ShortFoldsKeepRankOrder) {
  on_ranks(GetParam(), [](Channel& channel) {
    using Span = std::array<int, 2>;  // Of ranks; -1 unless each operand continued the last.
    const Layout layout = Layout::of(element_of<int>).repeated(Count{2});
    const UserOp join = make_op<Span>([](Span left, Span right) {
      return left[1] == right[0] ? Span{left[0], right[1]} : Span{-1, -1};
    });
    memory::ItemPayload payload{join, layout};
    using enum Collective;
    for (int step = 0; step < 80; ++step) {
      Span span{channel.rank(), channel.rank() + 1};
      Call call = in_place(std::array{allreduce, reduce, scan, exscan}.at(step % 4),
                           {&span, Count{1}, &layout});
      call.root = step / 4 % channel.ranks();
      node::try_perform(channel, payload, call);
      const int operands =
          node::role_in(call.kind, call.root, channel.rank(), channel.ranks()).operands;
      EXPECT_EQ(span,
                (operands == 0 ? Span{channel.rank(), channel.rank() + 1} : Span{0, operands}));
    }
  });
}

TEST_P(Ranks, ShortAllgathersPutEveryShareInItsPlace) {
  on_ranks(GetParam(), [](Channel& channel) {
    const Layout layout = Layout::of(element_of<char>);
    memory::BytePayload payload;
    for (std::size_t step = 0; step < 40; ++step) {
      const std::size_t size = step % 20 + 1;
      const auto share_of = [&](int rank) {
        return std::string(size, static_cast<char>('0' + rank + step % 7));
      };
      std::string expected;
      for (int rank = 0; rank < channel.ranks(); ++rank) expected += share_of(rank);
      std::string all(expected.size() + 1, '.');
      const std::string own = share_of(channel.rank());
      Call call{.kind = Collective::allgather,
                .send = {own.data(), Count{size}, &layout},
                .receive = {all.data(), Count{expected.size()}, &layout}};
      call.receive_shares = Shares{Count{size}};
      node::try_perform(channel, payload, call);
      EXPECT_EQ(all, expected + ".");
    }
  });
}

TEST(Node, AResultTooLongForTheCacheIsRight) {
  on_ranks(2, [](Channel& channel) {
    const Layout layout = Layout::of(element_of<int>);
    memory::ElementPayload payload{sum, element_of<int>};
    std::vector<int> data((2 << 20) + 1027);
    std::iota(data.begin(), data.end(), channel.rank());
    node::try_perform(channel, payload,
                      in_place(Collective::allreduce, {data.data(), Count{data.size()}, &layout}));
    int expected = -1;
    EXPECT_TRUE(std::ranges::all_of(data, [&](int value) { return value == (expected += 2); }));
  });
}

TEST(Node, ReceiversFollowTheRootsSizeAndNeverOverflow) {
  on_ranks(3, [](Channel& channel) {
    const Layout layout = Layout::of(element_of<char>);
    memory::BytePayload payload;
    const std::size_t room = std::array{50'000, 70'000, 100}.at(channel.rank());
    std::string text(80'000, channel.rank() == 0 ? 'x' : '.');
    const Buffer buffer{text.data(), Count{room}, &layout};
    const auto bcast = [&] {
      node::try_perform(channel, payload, in_place(Collective::bcast, buffer));
    };
    for (int repeat = 0; repeat < 2; ++repeat) {
      if (channel.rank() == 2) {
        EXPECT_TRUE(fails_with(ErrorCode::truncated, "49900 bytes shorter", bcast));
      } else {
        bcast();
      }
    }
    EXPECT_EQ(std::ranges::count(text, 'x'), (std::array{80'000, 50'000, 100}.at(channel.rank())));
  });
}

TEST(Node, RanksThatDisagreeOnTheCountStopWithNothingWritten) {
  on_ranks(2, [](Channel& channel) {
    const Layout layout = Layout::of(element_of<int>);
    memory::ElementPayload payload{sum, element_of<int>};
    std::vector<int> data(channel.rank() == 0 ? 10 : 100'000, 1);
    const Call call = in_place(Collective::allreduce, {data.data(), Count{data.size()}, &layout});
    EXPECT_TRUE(fails_with(ErrorCode::mismatch, "400000",
                           [&] { node::try_perform(channel, payload, call); }));
    EXPECT_EQ(std::ranges::count(data, 1), std::ssize(data));
  });
}

TEST(StoreChoice, SettlesOnWhicheverStoresAreFaster) {
  for (const node::Stores slow : {node::Stores::cached, node::Stores::streaming}) {
    node::StoreChoice choice;
    int slow_writes = 0;
    for (int write = 0; write < 1000; ++write) {
      choice.write(4096, [&](node::Stores stores) {
        if (stores != slow) return;
        ++slow_writes;
        std::this_thread::sleep_for(std::chrono::milliseconds{1});
      });
    }
    EXPECT_LT(slow_writes, 100);
  }
}

TEST(Node, AnOpThatThrowsLeavesNoRankWaiting) {
  on_ranks(3, [](Channel& channel) {
    const Layout layout = Layout::of(element_of<int>);
    const UserOp op = make_op<int>([&](int left, int right) {
      if (channel.rank() == 1) fail(ErrorCode::invalid_argument, "the op gave up");
      return left + right;
    });
    memory::ItemPayload payload{op, layout};
    std::vector<int> data(100'000);
    const Buffer buffer{data.data(), Count{data.size()}, &layout};
    const auto call = [&] {
      node::try_perform(channel, payload, in_place(Collective::allreduce, buffer));
    };
    EXPECT_TRUE(fails_with(
        channel.rank() == 1 ? ErrorCode::invalid_argument : ErrorCode::invalid_communicator,
        "gave up", call));
    EXPECT_TRUE(fails_with(ErrorCode::invalid_communicator, "unusable", call));
  });
}

TEST(Segment, BothKindsAreSharedAndLeaveNoName) {
  for (const auto kind : {Segment::Kind::anonymous, Segment::Kind::named}) {
    auto created = Segment::create(kind, Bytes{8192});
    ASSERT_TRUE(created);
    const auto attached = Segment::attach(created->address(), Bytes{8192});
    ASSERT_TRUE(attached && attached->back(Bytes{4096}, Bytes{4096}));
    created->seal();
    attached->bytes()[5000] = std::byte{7};
    EXPECT_EQ(created->bytes()[5000], std::byte{7});
    EXPECT_FALSE(
        std::filesystem::exists(fmt::format("/dev/shm/allfold-{:016x}", created->address().token)));
  }
}

TEST(Segment, AnotherFileAtThatDescriptorIsNotOpened) {
  const auto created = Segment::create(Segment::Kind::anonymous, Bytes{4096});
  ASSERT_TRUE(created);
  Segment::Address address = created->address();
  ++address.token;
  EXPECT_FALSE(Segment::attach(address, Bytes{4096}));
}

}  // namespace
}  // namespace allfold::testing
