#include "node/grid.hpp"

#include <hwloc.h>

#include <numeric>

#include "memory/plain_payload.hpp"
#include "on_ranks.hpp"

namespace allfold::testing {
namespace {

/// Of ranks that are each bound to `width` cores of a made-up machine, `step` cores apart.
std::vector<node::Domains> bound_on(const char* description, int ranks, int step = 1,
                                    int width = 1) {
  hwloc_topology_t machine = nullptr;
  hwloc_topology_init(&machine);
  EXPECT_EQ(hwloc_topology_set_synthetic(machine, description), 0);
  EXPECT_EQ(hwloc_topology_load(machine), 0);
  const int cores = hwloc_get_nbobjs_by_type(machine, HWLOC_OBJ_PU);
  std::vector<node::Domains> domains;
  hwloc_bitmap_t bound = hwloc_bitmap_alloc();
  for (int rank = 0; rank < ranks; ++rank) {
    const int first = rank * step % cores + rank * step / cores;
    hwloc_bitmap_zero(bound);
    hwloc_bitmap_set_range(bound, first, first + width - 1);
    domains.push_back(node::domains_of(machine, bound));
  }
  hwloc_bitmap_free(bound);
  hwloc_topology_destroy(machine);
  return domains;
}

std::vector<int> dimensions_of(const std::vector<node::Domains>& domains) {
  const node::Grid grid{domains, 0};
  return {grid.dimensions().begin(), grid.dimensions().end()};
}

TEST(Grid, FollowsCachesAndMemoryHoweverRanksAreMapped) {
  const char* epyc = "pack:2 [numa] l3:8 pu:8";
  EXPECT_EQ(dimensions_of(bound_on(epyc, 128)), (std::vector{8, 8, 2}));
  EXPECT_EQ(dimensions_of(bound_on(epyc, 128, 64)), (std::vector{8, 8, 2}));
  EXPECT_EQ(dimensions_of(bound_on(epyc, 100)), (std::vector{4, 25}));
  EXPECT_EQ(dimensions_of(bound_on(epyc, 16, 8, 8)), (std::vector{8, 2}));
  EXPECT_EQ(dimensions_of(bound_on(epyc, 32, 0, 128)), (std::vector{32}));
  EXPECT_EQ(dimensions_of(bound_on("pack:2 l3:1 group:2 [numa] pu:12", 48)), (std::vector{12, 4}));
  const node::Grid by_socket{bound_on(epyc, 128, 64), 1};
  EXPECT_EQ(by_socket.own_position(), 64);
  EXPECT_EQ(by_socket.rank_at(1), 2);
}

TEST(Grid, SumsAreRightAndAnOpThatDoesNotCommuteKeepsItsOrder) {
  const auto domains = bound_on("pack:2 [numa] l3:3 pu:3", 18, 9);
  on_ranks(18, [&](Channel& channel) {
    channel.set_grid({domains, channel.rank()});
    EXPECT_EQ(node::choose(channel,
                           {Collective::allreduce, Bytes{1 << 20}, Bytes{4}, false, false, true}),
              node::Algorithm::grid);
    const Layout layout = Layout::of(element_of<int>);
    memory::ElementPayload sums{sum, element_of<int>};
    const UserOp keep_left = make_op<int>([](int left, int /*right*/) { return left; });
    memory::ItemPayload firsts{keep_left, layout};
    for (const std::size_t count : {1, 17, 300, 5001, 150'001}) {
      std::vector<int> data(count + 1, -1);
      const Call call = in_place(Collective::allreduce, {data.data(), Count{count}, &layout});
      std::iota(data.begin(), data.end() - 1, channel.rank());
      node::try_perform(channel, sums, call);
      int expected = 18 * 17 / 2 - 18;
      EXPECT_TRUE(std::all_of(data.begin(), data.end() - 1,
                              [&](int value) { return value == (expected += 18); }));
      std::fill_n(data.begin(), count, channel.rank());
      node::try_perform(channel, firsts, call);
      EXPECT_EQ(std::ranges::count(data, 0), count);
      EXPECT_EQ(data.back(), -1);
    }
  });
}

}  // namespace
}  // namespace allfold::testing
