#include <gtest/gtest.h>

#include <algorithm>

#include "allfold/allfold.hpp"
#include "core/type_signature.hpp"
#include "mpi/collectives.hpp"
#include "support/expect_error.hpp"
#include "two_groups.hpp"

namespace allfold::testing {
namespace {

using enum ErrorCode;

/// Four ranks on a young communicator. Rank 2 is the odd one.
class Check : public ::testing::Test {
 protected:
  Check() { send.fill(1); }
  ~Check() override { MPI_Comm_free(&handle); }

  static MPI_Comm duplicate_world() {
    MPI_Comm copy = MPI_COMM_NULL;
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    return copy;
  }

  /// The call fails here, writes nothing, and leaves the communicator in order.
  void expect_refusal(ErrorCode code, std::string_view words, FunctionRef<void()> call) {
    receive.fill(-1);
    EXPECT_TRUE(fails_with(code, words, call));
    EXPECT_EQ(std::ranges::count(receive, -1), std::ssize(receive));
    comm.allreduce(in, out, 1, MPI_INT, sum);
    EXPECT_EQ(receive[0], 4);
  }

  MPI_Comm handle = duplicate_world();
  Communicator comm{handle};
  bool odd = comm.rank() == 2;
  std::array<int, 64> send{};
  std::array<int, 64> receive{};
  const int* in = send.data();
  int* out = receive.data();
};

TEST_F(Check, NamesWhoDiffersInAReduction) {
  expect_refusal(invalid_count, "count: 3 x int32 on ranks 0-1, 3; nothing on rank 2",
                 [&] { comm.allreduce(in, out, odd ? 0 : 3, MPI_INT, sum); });
  expect_refusal(invalid_op, "op: sum on ranks 0-1, 3; max on rank 2",
                 [&] { comm.scan(in, out, 3, MPI_INT, odd ? max : sum); });
  expect_refusal(invalid_root, "root: rank 0 on ranks 0-1, 3; rank 1 on rank 2",
                 [&] { comm.reduce(in, out, 3, MPI_INT, sum, odd ? 1 : 0); });
  expect_refusal(invalid_type, "3 x float32 on rank 2",
                 [&] { comm.allreduce(in, out, 3, odd ? MPI_FLOAT : MPI_INT, sum); });
  expect_refusal(mismatch, "; reproducible on rank 2",
                 [&] { comm.allreduce(in, out, 3, MPI_FLOAT, sum, {.reproducible = odd}); });
  expect_refusal(mismatch, "no error_bound on ranks 0-1, 3; error_bound 0.5 on rank 2", [&] {
    comm.allreduce(in, out, 3, MPI_FLOAT, sum, odd ? Options{.error_bound = 0.5} : Options{});
  });
  expect_refusal(mismatch, "MPI_Allreduce on ranks 0-1, 3; MPI_Bcast on rank 2", [&] {
    odd ? comm.bcast(out, 3, MPI_INT, 0) : comm.allreduce(in, out, 3, MPI_INT, sum);
  });
}

TEST_F(Check, ComparesEachShare) {
  const std::vector<std::size_t> counts{1, 2, 3, 4};
  const std::vector<std::size_t> swapped{2, 1, 3, 4};
  const std::size_t own = counts[comm.rank()];
  expect_refusal(invalid_count, "rank 2 has 9 x int32, where rank 1 expects 3 x int32",
                 [&] { comm.gatherv(in, odd ? 9 : own, MPI_INT, out, counts, {}, MPI_INT, 1); });
  expect_refusal(invalid_type, "rank 2 has 3 x float32, where rank 0 expects 3 x int32", [&] {
    comm.scatterv(in, counts, {}, MPI_INT, out, own, odd ? MPI_FLOAT : MPI_INT, 0);
  });
  expect_refusal(
      invalid_count, "where rank 2 expects 2 x int32; it also disagrees with rank 1",
      [&] { comm.allgatherv(in, own, MPI_INT, out, odd ? swapped : counts, {}, MPI_INT); });
  expect_refusal(invalid_count, "where rank 2 expects",
                 [&] { comm.reduce_scatter(in, out, odd ? swapped : counts, MPI_INT, sum); });
  expect_refusal(invalid_count, "rank 2 has 2 x int32",
                 [&] { comm.bcast(out, odd ? 2 : 3, MPI_INT, 3); });
}

TEST_F(Check, OneBadArgumentStopsAllRanks) {
  expect_refusal(odd ? invalid_buffer : mismatch,
                 odd ? "is null" : "rank 2 has a bad argument: the send buffer is null",
                 [&] { comm.allreduce(odd ? nullptr : in, out, 3, MPI_INT, sum); });
  expect_refusal(odd ? invalid_root : mismatch, "root is 4",
                 [&] { comm.bcast(out, 3, MPI_INT, odd ? 4 : 0); });
}

MPI_Datatype struct_of(std::vector<int> lengths, std::vector<MPI_Datatype> types) {
  const std::array<MPI_Aint, 3> places{0, 16, 32};
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_create_struct(static_cast<int>(types.size()), lengths.data(), places.data(),
                         types.data(), &type);
  MPI_Type_commit(&type);
  return type;
}

TEST_F(Check, ComparesSignaturesNotLayouts) {
  MPI_Datatype pair = struct_of({1, 1}, {MPI_FLOAT, MPI_INT});
  MPI_Datatype flipped = struct_of({1, 1}, {MPI_INT, MPI_FLOAT});
  MPI_Datatype regrouped = struct_of({1, 1, 1}, {MPI_FLOAT, flipped, MPI_INT});
  MPI_Datatype apart = struct_of({1, 1}, {MPI_FLOAT_INT, MPI_FLOAT_INT});
  const auto receives = [&](std::size_t count, MPI_Datatype type) {
    receive.fill(odd ? 0 : 5);
    comm.bcast(out, odd ? count : 2, odd ? type : pair, 0);
    return receive[0] == 5;
  };
  EXPECT_TRUE(receives(2, MPI_FLOAT_INT));
  EXPECT_TRUE(receives(1, apart));
  EXPECT_TRUE(receives(1, regrouped));
  EXPECT_TRUE(receives(16, MPI_PACKED));
  EXPECT_TRUE(fails_with(invalid_count, "rank 2 has 15 x byte", [&] { receives(15, MPI_PACKED); }));
  EXPECT_TRUE(fails_with(invalid_type, "rank 2 has 16 bytes", [&] { receives(2, flipped); }));
  for (MPI_Datatype type : {pair, flipped, regrouped, apart}) MPI_Type_free(&type);
}

TEST_F(Check, HashesAHugeSignatureWithoutWalkingIt) {
  const Layout integer = Layout::of({Scalar::int32});
  const Layout real = Layout::of({Scalar::float32});
  const auto joined = [](const Layout& first, const Layout& second) {
    return Layout::structure(
        std::array<LayoutMember, 2>{{{Offset{}, first}, {first.extent(), second}}});
  };
  constexpr Count many{std::size_t{1} << 50};
  const TypeSignature signature =
      TypeSignature::of(joined(joined(integer, real).repeated(many), integer));
  EXPECT_TRUE(signature ==
              TypeSignature::of(joined(integer, joined(real, integer).repeated(many))));
  EXPECT_FALSE(signature ==
               TypeSignature::of(joined(integer, joined(integer, real).repeated(many))));
}

TEST_F(Check, CopesWithAnIntercommunicator) {
  MPI_Comm both = join_two_groups();
  const bool alone = comm.rank() == 0;
  const auto reduce = [&](int count, int root) {
    const auto call = [&] { return PMPI_Reduce(in, out, count, MPI_INT, MPI_SUM, root, both); };
    const mpi::OwnCall native{call};
    mpi::perform(mpi::ReductionArguments{Collective::reduce, in, out, {count}, MPI_INT, sum, root},
                 {both, {}, &native});
  };
  const auto gather = [&](int count) {
    const int root = alone ? MPI_ROOT : 0;
    const auto call = [&] { return PMPI_Gather(in, count, MPI_INT, out, 2, MPI_INT, root, both); };
    const mpi::OwnCall native{call};
    mpi::perform(
        mpi::MoveArguments{Collective::gather, in, {count}, MPI_INT, out, {2}, MPI_INT, root},
        {both, {}, &native});
  };
  expect_refusal(invalid_count, "5 x int32 on rank 1 of group",
                 [&] { reduce(odd ? 5 : 2, alone ? MPI_ROOT : 0); });
  expect_refusal(invalid_root, "passes MPI_PROC_NULL",
                 [&] { reduce(2, alone ? 1 : MPI_PROC_NULL); });
  expect_refusal(invalid_count, "has 3 x int32", [&] { gather(odd ? 3 : 2); });
  reduce(2, alone ? 1 : odd ? MPI_ROOT : MPI_PROC_NULL);
  EXPECT_EQ(receive[1], odd ? 1 : -1);
  gather(2);
  EXPECT_EQ(receive[5], alone ? 1 : -1);
  MPI_Comm_free(&both);
}

}  // namespace
}  // namespace allfold::testing
