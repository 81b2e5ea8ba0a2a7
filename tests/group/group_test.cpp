#include "group/group.hpp"

#include <gtest/gtest.h>

#include <barrier>
#include <numeric>
#include <random>

namespace allfold::group {
namespace {

using namespace std::chrono_literals;

constexpr int ranks = 3;
constexpr std::byte guard{0x5a};

void on_group(FunctionRef<void(Group&)> body, Seconds timeout = 60s) {
  std::barrier everyone{ranks};
  std::array<std::span<const std::byte>, ranks> offers;
  std::array<std::jthread, ranks> threads;
  for (int rank = 0; rank < ranks; ++rank) {
    threads[rank] = std::jthread{[&, rank] {
      const auto allgather = [&](std::span<const std::byte> own, void* all) {
        offers[rank] = own;
        everyone.arrive_and_wait();
        auto* next = static_cast<std::byte*>(all);
        for (const auto offer : offers) next = std::ranges::copy(offer, next).out;
        everyone.arrive_and_wait();
      };
      Group group{{rank, ranks, rank}, allgather, timeout, [] { return false; }};
      body(group);
      group.close();
    }};
  }
}

std::string failure_of(FunctionRef<void()> call) {
  try {
    call();
  } catch (const Error& error) {
    return error.what();
  }
  return "none";
}

ArrayCall sum_of(std::vector<float>& values, const Group& group, std::optional<double> bound = {}) {
  const Block block{reinterpret_cast<std::uintptr_t>(values.data()), values.size()};
  return {{.kind = Collective::allreduce,
           .scalar = Scalar::float32,
           .send = {block},
           .receive = {block},
           .options = {.error_bound = bound}},
          group.rank(),
          ranks};
}

std::vector<std::byte> message_of(int from, int to, int number) {
  constexpr std::array<std::size_t, 7> sizes{0, 1, 1000, 32767, 32768, 32769, 700001};
  std::minstd_rand random((from * ranks + to) * 1000 + number + 1);
  random.discard(3);
  std::vector<std::byte> bytes(sizes[random() % sizes.size()]);
  for (std::size_t at = 0; at < bytes.size(); at += 61)
    bytes[at] = static_cast<std::byte>(random());
  return bytes;
}

TEST(Group, MessagesArriveWholeBesideCollectives) {
  on_group([](Group& group) {
    constexpr int each = 24;
    constexpr int tags = 3;
    std::list<std::vector<std::byte>> buffers;
    std::vector<std::shared_ptr<Message>> sends;
    for (int number = 0; number < each * ranks; ++number) {
      const auto& data =
          buffers.emplace_back(message_of(group.rank(), number % ranks, number / ranks));
      sends.push_back(group.messenger().send(number % ranks, number / ranks % tags, data));
    }
    std::vector<float> values(100'000, 1);
    const auto summing = group.start(sum_of(values, group, 0));
    for (int tag = tags - 1; tag >= 0; --tag) {
      for (int turn = 0; turn < each / tags * ranks; ++turn) {
        std::vector<std::byte> expected =
            message_of(turn % ranks, group.rank(), turn / ranks * tags + tag);
        std::vector<std::byte> room(expected.size() + 2, guard);
        group.wait(*group.messenger().receive(turn % ranks, tag,
                                              std::span{room}.subspan(1, expected.size())));
        expected.insert(expected.begin(), guard);
        expected.push_back(guard);
        EXPECT_TRUE(room == expected);
      }
    }
    for (const auto& send : sends) group.wait(*send);
    group.wait(*summing);
    EXPECT_EQ(std::ranges::count(values, ranks), std::ssize(values));
  });
}

TEST(Group, CallsRunInTheOrderOfTheirStartWhoeverRunsThem) {
  on_group([](Group& group) {
    std::minstd_rand random(group.rank() + 1);
    std::vector<std::vector<float>> arrays;
    std::vector<std::shared_ptr<Work>> works;
    arrays.reserve(200);
    for (int number = 0; number < 200; ++number) {
      const ArrayCall call = sum_of(arrays.emplace_back(number * number, number), group);
      random() % 4 == 0 ? group.run(call) : works.push_back(group.start(call));
      if (!works.empty() && random() % 4 == 0) group.wait(*works[random() % works.size()]);
    }
    for (const auto& work : works) group.wait(*work);
    for (int number = 0; number < 200; ++number)
      EXPECT_EQ(std::ranges::count(arrays[number], number * ranks), number * number);
  });
}

TEST(Group, AMessageThatIsTooLongWritesNothingBeyondItsRoom) {
  for (const std::size_t size : {9, 1 << 20}) {
    on_group([&](Group& group) {
      std::vector<std::byte> bytes(size, group.rank() == 2 ? std::byte{1} : guard);
      const std::string failure = failure_of([&] {
        if (group.rank() == 2) group.wait(*group.messenger().send(0, 0, bytes));
        if (group.rank() == 0)
          group.wait(*group.messenger().receive(fabric::any, 0, std::span{bytes}.first(8)));
        group.run({{Collective::barrier}, group.rank(), ranks});
      });
      EXPECT_NE(failure.find("rank 2 sent more than the 8 bytes"), std::string::npos) << failure;
      EXPECT_EQ(std::count(bytes.begin() + 8, bytes.end(), bytes.back()), size - 8);
      EXPECT_EQ(bytes.back() == guard, group.rank() != 2);
    });
  }
}

TEST(Group, EveryPendingCallFailsWithTheNameOfTheLateRank) {
  std::barrier have_failed{ranks};
  on_group(
      [&](Group& group) {
        std::vector<float> values(1000);
        std::array<std::shared_ptr<Work>, 2> works;
        if (group.rank() != 1)
          std::ranges::generate(works, [&] { return group.start(sum_of(values, group)); });
        for (const auto& work : works) {
          const std::string failure = work ? failure_of([&] { group.wait(*work); }) : "";
          EXPECT_EQ(failure.ends_with("Timed out waiting 1000ms for rank 1"), work != nullptr)
              << failure;
        }
        have_failed.arrive_and_wait();
      },
      1s);
}

}  // namespace
}  // namespace allfold::group
