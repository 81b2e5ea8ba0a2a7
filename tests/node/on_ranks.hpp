#pragma once

#include <gtest/gtest.h>

#include <thread>

#include "node/collectives.hpp"
#include "node/segment.hpp"

namespace allfold::testing {

using node::Channel;
using node::Segment;

inline void on_ranks(int ranks, FunctionRef<void(Channel&)> body) {
  const auto segment =
      Segment::create(Segment::Kind::anonymous, Channel::area_size(ranks).times(ranks));
  ASSERT_TRUE(segment);
  std::vector<std::jthread> threads;
  threads.reserve(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    threads.emplace_back([&, rank] {
      node::Waiter waiter;
      Channel channel{segment->bytes(), rank, ranks, waiter};
      body(channel);
    });
  }
}

inline Call in_place(Collective kind, const Buffer& buffer) {
  return {.kind = kind, .send = buffer, .receive = buffer, .in_place = true};
}

}  // namespace allfold::testing
