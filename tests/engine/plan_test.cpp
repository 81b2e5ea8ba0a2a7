#include "engine/plan.hpp"

#include <gtest/gtest.h>

#include "support/expect_error.hpp"

namespace allfold::testing {
namespace {

using engine::Client;
using engine::Facts;
using engine::Form;
using engine::Path;
using engine::Reason;
using engine::Signature;

/// Rank 0's facts.
struct Cluster {
  explicit Cluster(const std::vector<int>& nodes)
      : map{nodes},
        local{narrow<int>(map.ranks_on(0).size())},
        memory{node::Channel::area_size(local).times(local)},
        channel{memory.bytes(), 0, local, waiter},
        facts{map.ranks(),
              Reason::served,
              &options,
              &map,
              map.nodes() < map.ranks() ? &channel : nullptr,
              map.nodes() > 1 ? engine::LinkState::open : engine::LinkState::unopened} {}

  engine::TeamOptions options;
  schedule::NodeMap map;
  int local;
  memory::Allocation memory;
  node::Waiter waiter;
  node::Channel channel;
  Facts facts;
};

struct Asked {
  Collective kind = Collective::allreduce;
  std::size_t size = 8;
  Scalar scalar = Scalar::float32;
  Client client = Client::drop_in;
  Timing timing = Timing::blocking;
  std::optional<double> bound;
  bool reproducible = false;
  bool has_user_op = false;

  [[nodiscard]] Signature signature(int ranks) const {
    Signature call{.kind = kind,
                   .timing = timing,
                   .client = client,
                   .reproducible = reproducible,
                   .operands = ranks,
                   .item_size = Bytes{4},
                   .size = Bytes{size},
                   .whole = Bytes{size}.times(has_shares(kind) ? ranks : 1),
                   .tolerance = {bound}};
    if (!only_moves(kind) && !has_user_op) {
      call.op = sum;
      call.element = {scalar};
    }
    return call;
  }
};

struct Planned {
  Reason reason = Reason::served;
  Form form = Form::elements;
  Path path = Path::local;
  bool is_token = false;
  bool compresses = false;
  bool polls = false;

  friend bool operator==(const Planned&, const Planned&) = default;
};

TEST(Plan, GivesTheRoutesOfThisTable) {
  using enum Collective;
  using enum Form;
  const Cluster one_node{{0, 0, 0}};
  const Cluster apart{{0, 1, 2}};
  const Cluster two_nodes{{0, 0, 1, 1}};
  Facts threaded = apart.facts;
  threaded.is_thread_safe = true;
  Facts unlinked = apart.facts;
  unlinked.link = engine::LinkState::refused;
  constexpr Client library = Client::library;
  constexpr Timing later = Timing::nonblocking;
  constexpr Path in_node = Path::node;
  constexpr Path by_messages = Path::messages;

  const std::vector<std::tuple<Facts, Asked, Planned>> rows{
      {{1}, {}, {.form = bytes}},
      {{3, Reason::young_communicator}, {}, {Reason::young_communicator}},
      {{3, Reason::young_communicator}, {.size = 0}, {.form = bytes}},
      {{3, Reason::intercommunicator},
       {.scalar = Scalar::float16},
       {Reason::intercommunicator, widened}},
      {one_node.facts, {}, {.path = in_node}},
      {one_node.facts, {.timing = later}, {.path = in_node}},
      {one_node.facts, {.size = 0, .client = library}, {.path = in_node, .is_token = true}},
      {one_node.facts, {barrier, 0}, {.path = in_node, .is_token = true}},
      {one_node.facts, {.reproducible = true}, {.form = reproducible_at_once, .path = in_node}},
      {one_node.facts,
       {.kind = scan, .reproducible = true},
       {.form = reproducible, .path = in_node}},
      {one_node.facts, {.has_user_op = true}, {.form = items, .path = in_node}},
      {one_node.facts, {.timing = later, .has_user_op = true}, {Reason::nonblocking, items}},
      {one_node.facts, {.size = 1 << 20, .bound = 1}, {.path = in_node}},
      {one_node.facts, {.client = library, .bound = 1}, {.path = in_node, .compresses = true}},
      {apart.facts, {}, {.path = by_messages}},
      {apart.facts, {.timing = later}, {Reason::nonblocking}},
      {threaded, {.timing = later}, {.path = by_messages}},
      {unlinked, {.size = 1 << 20, .bound = 1}, {Reason::no_resources}},
      {apart.facts, {bcast}, {Reason::mpi_is_faster, bytes}},
      {apart.facts, {barrier, 0}, {Reason::mpi_is_faster, bytes}},
      {apart.facts, {.kind = bcast, .client = library}, {.form = bytes, .path = by_messages}},
      {two_nodes.facts, {bcast}, {.form = bytes, .path = by_messages}},
      {apart.facts, {.size = 1000, .bound = 1}, {.path = by_messages}},
      {apart.facts, {.size = 1 << 20, .bound = 1}, {.path = by_messages, .compresses = true}},
      {apart.facts, {.size = 1 << 20, .scalar = Scalar::int32, .bound = 1}, {.path = by_messages}},
      {apart.facts,
       {.size = 4 << 20, .bound = 1},
       {.path = by_messages, .compresses = true, .polls = true}},
      // The threshold is for all shares together.
      {apart.facts,
       {.kind = reduce_scatter, .size = 100'000, .bound = 1},
       {.path = by_messages, .compresses = true}},
      {apart.facts,
       {.kind = alltoall, .size = 100'000, .bound = 1},
       {.form = bytes, .path = by_messages, .compresses = true, .polls = true}},
  };
  for (std::size_t row = 0; row < rows.size(); ++row) {
    const auto& [facts, asked, expected] = rows[row];
    const engine::Route route = engine::plan(facts, asked.signature(facts.ranks));
    EXPECT_TRUE((Planned{route.reason, route.form, route.path, route.is_token, route.compresses,
                         route.polls} == expected))
        << "row " << row;
  }
}

TEST(Plan, NamesTheThreadLevelThatANonblockingBoundNeeds) {
  const Cluster apart{{0, 1}};
  const Asked asked{.client = Client::library, .timing = Timing::nonblocking, .bound = 1};
  EXPECT_TRUE(fails_with(ErrorCode::invalid_argument, "MPI_THREAD_MULTIPLE",
                         [&] { engine::plan(apart.facts, asked.signature(2)); }));
}

TEST(Plan, CompressedSumsGoThroughNodeLeaders) {
  const Cluster two_nodes{{0, 0, 1, 1}};
  const auto choice =
      engine::plan_streams(two_nodes.facts, Asked{.size = 1 << 20, .bound = 1}.signature(4),
                           {.scalar = Scalar::float32, .whole = Bytes{1 << 20}});
  EXPECT_TRUE(choice && choice->shape.is_hierarchical);
}

}  // namespace
}  // namespace allfold::testing
