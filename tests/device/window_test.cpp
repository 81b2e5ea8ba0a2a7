#include "allfold/window.hpp"

#include "device_twin.hpp"
#include "rma/window_state.hpp"

namespace allfold::testing {
namespace {

using DeviceWindow = OnDevice;

TEST_F(DeviceWindow, OriginsAndResultsMayBeOnTheDevice) {
  using Pair = Loc<short, int>;
  const Communicator world{MPI_COMM_WORLD};
  const int next = (world.rank() + 1) % world.size();
  constexpr std::size_t length = 300;
  MPI_Datatype every_other = MPI_DATATYPE_NULL;
  MPI_Type_vector(length / 2, 1, 2, MPI_SHORT_INT, &every_other);
  MPI_Type_commit(&every_other);
  std::vector<Pair> offers;
  for (short at = 0; offers.size() < length; ++at) offers.push_back({at, 1});

  for (const bool allocates : {true, false}) {
    std::vector<Pair> memory(length, {100, 0});
    Window window =
        allocates ? Window<Pair>{world, length, memory[0]} : Window{world, std::span{memory}};
    DeviceVector<Pair> origin{offers};
    DeviceVector<Pair> result{std::vector<Pair>(length, {-1, -1})};
    {
      const Epoch epoch = window.fence();
      window.accumulate(origin.span(), minloc, next, 0, Buffers::lent);
      window.get_accumulate(origin.data(), 1, every_other, result.data(), 1, every_other, next, 0,
                            length / 2, MPI_SHORT_INT, maxloc, Buffers::lent);
    }
    const std::vector<Pair>& fetched = result.read();
    const auto lowest = [&](std::size_t at) { return at < 100 ? offers[at] : Pair{100, 0}; };
    for (std::size_t at = 0; at < length; ++at) {
      const bool is_raised = at < length / 2 && offers[2 * at].value > lowest(at).value;
      ASSERT_EQ(window.local()[at], is_raised ? offers[2 * at] : lowest(at)) << at;
      ASSERT_EQ(fetched[at], at % 2 == 0 ? lowest(at / 2) : (Pair{-1, -1})) << at;
    }
  }
  MPI_Type_free(&every_other);
}

TEST_F(DeviceWindow, ScalarsThatTheMpiCouldCombineComeFromTheDeviceToo) {
  const Communicator world{MPI_COMM_WORLD};
  const int next = (world.rank() + 1) % world.size();
  std::vector<int> memory{5};
  Window window{world, std::span{memory}};
  DeviceVector<int> numbers{{2, 7, 0, 0}};
  int* const on_device = numbers.data();
  {
    const Epoch epoch = window.lock(next);
    window.fetch_and_op(on_device, on_device + 2, MPI_INT, next, 0, sum);
    window.compare_and_swap(on_device, on_device + 1, on_device + 3, MPI_INT, next, 0);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  EXPECT_EQ(numbers.read(), (std::vector{2, 7, 5, 7}));
  EXPECT_EQ(memory[0], 2);
}

TEST_F(DeviceWindow, ADynamicWindowLeavesItsDeviceRegionsToTheMpi) {
  using namespace mpi::rma;
  const Communicator world{MPI_COMM_WORLD};
  if (interpreter() == nullptr)
    GTEST_SKIP() << "the MPI may be unable to attach a real GPU's memory";
  const auto window =
      WindowState::create({Owner::program, Flavor::dynamic, MPI_COMM_WORLD, nullptr, 0, 1});
  DeviceVector<short> on_device{{0}};
  short on_host = 0;
  std::array<short*, 2> cells{on_device.data(), &on_host};
  for (short* cell : cells) window->attach(cell, sizeof(short));
  const auto own_cells = cells;
  MPI_Bcast(static_cast<void*>(cells.data()), sizeof cells, MPI_BYTE, 0, MPI_COMM_WORLD);
  const short one = 1;
  const auto add_to = [&](const short* cell) {
    const Items item{1, MPI_SHORT};
    return window->perform({AccumulateCall::Kind::accumulate, sum, &one, item, 0,
                            reinterpret_cast<MPI_Aint>(cell), item});
  };
  window->fence(0);
  EXPECT_EQ(add_to(cells[0]), mpi::Reason::no_resources);
  EXPECT_EQ(add_to(cells[1]), mpi::Reason::served);
  window->fence(MPI_MODE_NOSUCCEED);
  EXPECT_EQ(on_host, world.rank() == 0 ? world.size() : 0);
  for (const short* cell : own_cells) window->detach(cell);
  window->free();
}

}  // namespace
}  // namespace allfold::testing
