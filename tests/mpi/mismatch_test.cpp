// Ranks that disagree about a call, under default settings. Needs two ranks or more.
#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <numeric>

#include "allfold/allfold.hpp"

namespace allfold::testing {
namespace {

constexpr int guard = -7;

/// The last rank is the odd one.
class Mismatch : public ::testing::Test {
 protected:
  /// Some rank must throw, no rank may hang, and one that returns must have what `is_right` wants.
  void expect_error(const std::function<void(const Communicator&)>& call,
                    const std::function<bool()>& is_right = nullptr) {
    MPI_Comm handle = MPI_COMM_NULL;
    MPI_Comm_dup(MPI_COMM_WORLD, &handle);
    MPI_Comm_set_errhandler(handle, MPI_ERRORS_RETURN);
    const Communicator comm{handle};
    std::array warm{1};
    comm.allreduce(std::span{warm}, sum);
    MPI_Barrier(MPI_COMM_WORLD);  // A rank still in that call could hear of the next one's fault.
    int has_thrown = 0;
    try {
      call(comm);
      EXPECT_TRUE(is_right && is_right());
    } catch (const Error& error) {
      using enum ErrorCode;
      const ErrorCode code = error.code();
      EXPECT_TRUE(code == mismatch || code == truncated || code == invalid_communicator)
          << error.what();
      has_thrown = 1;
    }
    MPI_Allreduce(MPI_IN_PLACE, &has_thrown, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    EXPECT_EQ(has_thrown, 1);
    MPI_Comm_free(&handle);
  }

  Communicator world{MPI_COMM_WORLD};
  bool odd = world.rank() == world.size() - 1;
  std::vector<int> in = std::vector<int>(1 << 19, 1);
  std::vector<int> out = std::vector<int>(1 << 19, guard);
};

TEST_F(Mismatch, EveryRankOfAnAllreduceHearsOfAnotherTypeOpOrLength) {
  for (const std::size_t count : {1, 100, 5000, 300'000}) {
    SCOPED_TRACE(count);
    const auto differ = [&](std::size_t odd_count, MPI_Datatype type, MPI_Op op) {
      expect_error([&](const Communicator& comm) {
        comm.allreduce(in.data(), out.data(), odd ? odd_count : count, odd ? type : MPI_INT,
                       odd ? op : MPI_SUM);
      });
    };
    differ(count, MPI_FLOAT, MPI_SUM);
    differ(count, MPI_UNSIGNED, MPI_SUM);
    differ(2 * count, MPI_SHORT, MPI_SUM);
    differ(count, MPI_INT, MPI_MAX);
    differ(count + 1, MPI_INT, MPI_SUM);
    differ(count / 3, MPI_INT, MPI_SUM);
  }
}

TEST_F(Mismatch, AReceiverOfAMoverHearsOfAnotherTypeOrLength) {
  const auto is_root = [&] { return !odd; };
  for (const std::size_t count : {3, 100'000}) {
    SCOPED_TRACE(count);
    for (const std::size_t odd_count : {count, count - 1, count + 1}) {
      const MPI_Datatype type = odd && odd_count == count ? MPI_FLOAT : MPI_INT;
      const std::size_t own = odd ? odd_count : count;
      expect_error([&](const Communicator& comm) { comm.bcast(out.data(), own, type, 0); },
                   is_root);
      expect_error([&](const Communicator& comm) {
        comm.allgather(in.data(), own, type, out.data(), own, type);
      });
    }
  }
}

TEST_F(Mismatch, AShortReceiveBufferIsNeverOverrun) {
  constexpr std::size_t room = 10;
  for (const std::size_t sent : {11, 2000, 400'000}) {
    SCOPED_TRACE(sent);
    const std::size_t count = odd ? room : sent;
    const auto expect_guards = [&] {
      EXPECT_TRUE(!odd || std::all_of(&out[room], &out.back(), [](int at) { return at == guard; }));
    };
    expect_error(
        [&](const Communicator& comm) { comm.bcast((odd ? out : in).data(), count, MPI_INT, 0); },
        [&] { return !odd; });
    expect_guards();
    expect_error([&](const Communicator& comm) {
      comm.allreduce(in.data(), out.data(), count, MPI_INT, sum);
    });
    expect_guards();
  }
}

TEST_F(Mismatch, TheBuffersOfACallThatThrewMayBeFreedAtOnce) {
  expect_error([&](const Communicator& comm) {
    const std::vector<double> send(4 << 20, 1);  // So long that freeing it unmaps it.
    std::vector<double> receive(send.size());
    comm.allreduce(std::span{send}, std::span{receive}, odd ? max : sum);
  });
}

TEST_F(Mismatch, LayoutsOfOneSignatureMatchAndBytesMatchAnyType) {
  MPI_Datatype three = MPI_DATATYPE_NULL;
  MPI_Type_vector(3, 1, 2, MPI_INT, &three);
  MPI_Type_commit(&three);
  world.allreduce(in.data(), out.data(), odd ? 1 : 3, odd ? three : MPI_INT, sum);
  EXPECT_EQ(out[2], world.size());
  out[2] = world.rank() + 5;
  world.bcast(out.data(), odd ? 3 * sizeof(int) : 3, odd ? MPI_BYTE : MPI_INT, 0);
  EXPECT_EQ(out[2], 5);
  MPI_Type_free(&three);
}

TEST_F(Mismatch, EveryRankOfARequestHearsOfAnotherTypeOrOp) {
  for (const auto form : {&Communicator::nonblocking, &Communicator::persistent}) {
    expect_error([&](const Communicator& comm) {
      (comm.*form)().allreduce(in.data(), out.data(), 9, odd ? MPI_FLOAT : MPI_INT, sum).wait();
    });
    expect_error([&](const Communicator& comm) {
      Request request =
          (comm.*form)().allreduce(in.data(), out.data(), 9, MPI_INT, odd ? max : sum);
      while (!request.test()) continue;
    });
    expect_error([&](const Communicator& comm) {
      (comm.*form)().allreduce(in.data(), out.data(), odd ? 8 : 9, MPI_INT, sum).wait();
    });
  }
}

}  // namespace
}  // namespace allfold::testing
