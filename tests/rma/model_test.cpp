#include <gtest/gtest.h>

#include "../kernels/operands.hpp"
#include "core/element.hpp"
#include "mpi/predefined_types.hpp"
#include "script.hpp"

namespace allfold::testing {
namespace {

constexpr std::array modelled_elements{element_of<Loc<short, int>>,
                                       element_of<double>,
                                       element_of<Loc<long double, int>>,
                                       element_of<std::uint8_t>,
                                       element_of<Loc<double, std::int64_t>>,
                                       element_of<std::int32_t>,
                                       element_of<Loc<int, int>>,
                                       element_of<Loc<long, int>>,
                                       element_of<Loc<float, int>>,
                                       element_of<Loc<double, int>>,
                                       element_of<Loc<Float16, std::uint64_t>>,
                                       element_of<Loc<std::int8_t, std::int16_t>>,
                                       element_of<std::int16_t>,
                                       element_of<std::uint32_t>,
                                       element_of<std::int64_t>,
                                       element_of<std::uint64_t>,
                                       element_of<Float16>,
                                       element_of<BFloat16>,
                                       element_of<float>,
                                       element_of<long double>,
                                       element_of<std::complex<double>>,
                                       element_of<bool>,
                                       element_of<std::byte>};

/// Every rank runs a script on another, or on itself. The seed decides all else.
void check_scripts(DrivenWindow& window, std::uint64_t seed, Element element, BuiltinOp op,
                   std::size_t bytes) {
  if (window.owner() == Owner::program && mpi::predefined_type(element) == MPI_DATATYPE_NULL)
    return;
  const int ranks = world_size();
  const int distance =
      seed % 7 == 0 || ranks == 1 ? 0 : 1 + static_cast<int>(seed % 97) % (ranks - 1);
  const int target = (world_rank() + distance) % ranks;
  const int origin = (world_rank() + ranks - distance) % ranks;
  const Script outgoing{seed * 8 + world_rank(), element, op, bytes};
  const Script incoming{seed * 8 + origin, element, op, bytes};
  SCOPED_TRACE(fmt::format("seed {}, sync {}, distance {}", seed, seed % 4, distance));
  incoming.prepare_target(window.memory());
  window.epoch(every_sync[seed % 4], target, [&] { outgoing.issue(window, target); });
  ASSERT_TRUE(incoming.target_is_right(window.memory())) << incoming.description();
  ASSERT_TRUE(outgoing.origin_is_right()) << outgoing.description();
}

TEST(WindowModel, EveryOpOnEveryElementMatchesAPlainLoop) {
  std::uint64_t seed = 0;
  on_every_window(1 << 20, [&](DrivenWindow& window) {
    for (const Element element : modelled_elements) {
      for (const BuiltinOp op : ops_for(element)) {
        ++seed;
        check_scripts(window, seed, element, op, std::size_t{1} << seed % 11);
      }
    }
    seed |= 1;
  });
}

TEST(WindowModel, AFewOperationsMatchInEveryKindOfEpoch) {
  std::uint64_t seed = 10'000;
  on_every_window(1 << 20, [&](DrivenWindow& window) {
    for (std::size_t turn = 0; turn < 4; ++turn) {
      const Element element = modelled_elements.at((seed / 4 + turn) % 4);
      check_scripts(window, ++seed, element, element.is_pair() ? minloc : sum, 200);
    }
  });
}

// Across nodes, batching begins after the first such epoch, and ends after idle ones.
TEST(WindowModel, FenceEpochsMatchAfterBusyAndIdleOnes) {
  std::uint64_t seed = 30'000;
  on_every_window(1 << 20, [&](DrivenWindow& window) {
    for (int turn = 0; turn < 12; ++turn) {
      check_scripts(window, seed += 4, element_of<Loc<short, int>>, minloc, 300);
      for (int idle = 0; turn % 4 == 3 && idle < 6 + turn / 4; ++idle)
        window.epoch(Sync::fence, 0, [] {});
    }
  });
}

// Each rank is its origin's origin, so a rank that waited for room in an inbox would wait for ever.
TEST(WindowModel, LongOperationsOfMutualTargetsKeepTheirOrder) {
  const std::size_t bytes = world_is_one_node() ? 300'000 : 70'000;
  std::uint64_t seed = 20'000;
  on_every_window(4 << 20, [&](DrivenWindow& window) {
    for (std::size_t turn = 0; turn < 4; ++turn) {
      const Element element = modelled_elements.at((seed / 4 + turn) % 3);
      check_scripts(window, ++seed, element, element.is_pair() ? maxloc : sum, bytes);
    }
  });
}

TEST(WindowModel, ManyShortOperationsKeepTheirOrderPastTheInbox) {
  // Doubling and adding do not commute. The values are exact modulo 2^16.
  constexpr std::size_t length = 1024;
  constexpr int calls = 200;
  using Row = std::array<std::uint16_t, length>;
  std::vector<Row> rows(calls);
  std::uint16_t expected = 0;
  for (int call = 0; call < calls; ++call) {
    rows[call].fill(static_cast<std::uint16_t>(2 * call + 3));
    expected = static_cast<std::uint16_t>(call % 2 == 0 ? expected + rows[call][0]
                                                        : expected * rows[call][0]);
  }
  on_every_window(sizeof(Row), [&](DrivenWindow& window) {
    const int target = (world_rank() + 1) % world_size();
    const mpi::rma::Items items{length, MPI_UINT16_T};
    const std::span mine{reinterpret_cast<std::uint16_t*>(window.memory().data()), length};
    for (const Sync sync : {Sync::fence, Sync::pscw}) {
      std::ranges::fill(mine, 0);
      Row fetched{};
      window.epoch(sync, target, [&] {
        for (int call = 0; call < calls; ++call) {
          window.perform({AccumulateCall::Kind::accumulate, call % 2 == 0 ? MPI_SUM : MPI_PROD,
                          &rows[call], items, target, 0, items});
        }
        window.perform({AccumulateCall::Kind::get_accumulate,
                        MPI_NO_OP,
                        nullptr,
                        {0, MPI_UINT16_T},
                        target,
                        0,
                        items,
                        &fetched,
                        items});
      });
      EXPECT_EQ(std::ranges::count(mine, expected), length);
      EXPECT_EQ(std::ranges::count(fetched, expected), length);
    }
  });
}

}  // namespace
}  // namespace allfold::testing
