#include "mpi/collectives.hpp"

#include <gtest/gtest.h>

#include "modelled_data.hpp"

namespace allfold::testing {
namespace {

TEST(Collectives, AllreduceMatchesAPlainFold) {
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  MPI_Comm young = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &young);
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    Random shared{seed};
    Random own{seed * 1000 + static_cast<std::uint64_t>(rank)};
    const ModelledReduction reduction{shared, own};
    const ModelledType& type = reduction.type();
    const auto count =
        draw<std::size_t>(shared, 0, (std::size_t{1} << draw(shared, 0, 18)) / type.size() + 1);
    const bool in_place = draw(shared, 0, 1) == 0;
    const ModelledBuffer send{type, count, std::byte{0x5e}};
    const ModelledBuffer receive{type, count, std::byte{0xac}};
    const ModelledBuffer expected{type, count, std::byte{0xac}};
    (in_place ? receive : send).put(reduction.input(rank, count));
    expected.put(reduction.fold(0, ranks - 1, 0, count));
    mpi::allreduce(in_place ? MPI_IN_PLACE : send.base(), receive.base(), Count{count},
                   type.handle(), reduction.op(), young, mpi::SetUp::when_it_pays);
    ASSERT_TRUE(receive == expected);
  }
  MPI_Comm_free(&young);
}

}  // namespace
}  // namespace allfold::testing
