// Buffers in shared memory, and the collectives that work straight on them.
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <barrier>
#include <numeric>

#include "memory/plain_payload.hpp"
#include "node/algorithms.hpp"
#include "on_ranks.hpp"

namespace allfold::testing {
namespace {

/// Zeroed floats, which start a little into a shared buffer.
class SharedFloats {
 public:
  explicit SharedFloats(std::size_t count)
      : memory_{node::allocate_shared(Bytes{(count + 2) * sizeof(float)}), node::free_shared},
        all_{static_cast<float*>(memory_.get()), count + 2} {
    std::ranges::fill(all_, 0);
  }

  [[nodiscard]] std::span<float> items() const { return all_.subspan(1, all_.size() - 2); }
  [[nodiscard]] bool has_guards() const { return all_.front() == 0 && all_.back() == 0; }

 private:
  std::unique_ptr<void, bool (*)(void*)> memory_;
  std::span<float> all_;
};

const Layout one_float = Layout::of(element_of<float>);

/// Its sums round, so their bits show the order.
void write_input(std::span<float> data, int rank) {
  for (std::size_t index = 0; index < data.size(); ++index)
    data[index] = 1.0F / static_cast<float>(1 + index % 997 + 3 * rank);
}

TEST(Borrowed, EveryCollectiveGivesTheBitsOfTheRingWithoutIt) {
  using enum Collective;
  constexpr std::size_t count = 9001;
  on_ranks(3, [](Channel& channel) {
    memory::ElementPayload sums{sum, element_of<float>};
    memory::BytePayload bytes;
    for (const Collective kind : {allreduce, reduce, reduce_scatter, allgather, alltoall, bcast}) {
      const auto run_on = [&](std::span<float> send, std::span<float> receive) {
        const CollectiveTraits& traits = traits_of(kind);
        write_input(send, channel.rank());
        Call call{
            kind,
            1,
            {send.data(), Count{traits.send.is_divided ? 3 * count : count}, &one_float},
            {receive.data(), Count{traits.receive.is_divided ? 3 * count : count}, &one_float}};
        call.send_shares = call.receive_shares = Shares{Count{count}};
        const std::uint64_t before = channel.next_round();
        node::try_perform(channel, only_moves(kind) ? static_cast<memory::Payload&>(bytes) : sums,
                          call);
        return channel.next_round() - before;
      };
      std::vector<float> send(3 * count);
      std::vector<float> expected(3 * count);
      EXPECT_GT(run_on(send, expected), 2);
      const SharedFloats shared_send{3 * count};
      const SharedFloats shared_receive{3 * count};
      EXPECT_EQ(run_on(shared_send.items(), shared_receive.items()), 2) << traits_of(kind).name;
      EXPECT_TRUE(std::ranges::equal(shared_receive.items(), expected) &&
                  shared_receive.has_guards());
      EXPECT_TRUE(std::ranges::equal(shared_send.items(), send) && shared_send.has_guards());
    }
  });
}

TEST(Borrowed, RanksThatCannotMapABufferLeaveTheirSharesToTheRing) {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  std::barrier everyone{3};
  on_ranks(3, [&](Channel& channel) {
    memory::ElementPayload sums{sum, element_of<float>};
    const SharedFloats data{20'001};
    const Call call =
        in_place(Collective::allreduce, {data.items().data(), Count{20'001}, &one_float});
    // Only rank 1 has them mapped when descriptors run out.
    static std::array<node::Loan, 3> loans;
    loans.at(channel.rank()) = node::loan_of(std::as_bytes(data.items()));
    everyone.arrive_and_wait();
    for (const node::Loan& loan : loans) {
      if (channel.rank() == 1) channel.borrower().map(loan);
    }
    const rlimit none{0, files.rlim_max};
    if (channel.rank() == 1) setrlimit(RLIMIT_NOFILE, &none);
    std::ranges::fill(data.items(), static_cast<float>(1 << channel.rank()));
    everyone.arrive_and_wait();
    node::try_perform(channel, sums, call);
    everyone.arrive_and_wait();
    setrlimit(RLIMIT_NOFILE, &files);
    EXPECT_GT(channel.next_round(), 3);
    EXPECT_EQ(std::ranges::count(data.items(), 7), 20'001);
    EXPECT_TRUE(data.has_guards());
  });
}

TEST(Borrowed, AnOpThatThrowsOnOneRankIsAnErrorOnAll) {
  on_ranks(3, [](Channel& channel) {
    const UserOp op = make_op<float>([&](float left, float right) {
      if (channel.rank() == 1) fail(ErrorCode::invalid_argument, "the op gave up");
      return left + right;
    });
    memory::ItemPayload payload{op, one_float};
    const SharedFloats data{20'001};
    const Call call =
        in_place(Collective::allreduce, {data.items().data(), Count{20'001}, &one_float});
    EXPECT_THROW(node::try_perform(channel, payload, call), Error);
  });
}

TEST(SharedHeap, MemoryGoesBackThoughAPeerHasItMapped) {
  node::Borrower peer;
  node::Loan loan{};
  const auto mebibytes_held = [&] {
    struct stat status{};
    fstat(loan.file.descriptor, &status);
    return status.st_blocks / 2048;
  };
  std::int64_t held = 0;
  {
    const SharedFloats data{10 << 20};
    data.items()[0] = 5;
    loan = node::loan_of(std::as_bytes(data.items()));
    EXPECT_EQ(*reinterpret_cast<float*>(peer.map(loan)), 5);
    held = mebibytes_held();
  }
  EXPECT_LE(mebibytes_held(), held - 40);
  EXPECT_EQ(node::allocate_shared(Bytes{std::size_t{1} << 50}), nullptr);
  EXPECT_FALSE(node::free_shared(&held));
}

TEST(SharedHeap, AForkedChildHasACopyOfItsOwn) {
  std::optional<SharedFloats> data{10 << 20};
  const std::span<float> items = data->items();
  items.front() = items.back() = 1;
  std::array<int, 2> pipe_ends{};
  ASSERT_EQ(pipe(pipe_ends.data()), 0);
  const pid_t child = fork();
  char signal = 0;
  if (child == 0) {
    const bool is_snapshot =
        read(pipe_ends[0], &signal, 1) == 1 && items.front() == 1 && items.back() == 1;
    items.back() = 3;
    data.reset();
    const SharedFloats own{1 << 20};
    _exit(is_snapshot ? 0 : 1);
  }
  items.front() = 2;
  ASSERT_EQ(write(pipe_ends[1], &signal, 1), 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(items.front() + items.back(), 3);
  for (const int end : pipe_ends) close(end);
}

}  // namespace
}  // namespace allfold::testing
