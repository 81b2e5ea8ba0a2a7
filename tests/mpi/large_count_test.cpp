// One buffer of 2^31 + 5 bytes for each rank.
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <cstring>

#include "allfold/allfold.hpp"

namespace allfold::testing {
namespace {

constexpr std::size_t large = (std::size_t{1} << 31) + 5;

/// Zeroed pages, which cost nothing until they are written.
class SparseBytes : public std::span<std::uint8_t> {
 public:
  explicit SparseBytes(std::size_t size)
      : span{static_cast<std::uint8_t*>(mmap(nullptr, size, PROT_READ | PROT_WRITE,
                                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)),
             size} {
    madvise(data(), size, MADV_HUGEPAGE);
  }
  SparseBytes(const SparseBytes&) = delete;
  SparseBytes& operator=(const SparseBytes&) = delete;
  ~SparseBytes() { munmap(data(), size()); }

  [[nodiscard]] bool starts_with(std::size_t count, std::uint8_t value) const {
    return front() == value && std::memcmp(data(), data() + 1, count - 1) == 0;
  }
};

std::size_t items_seen = 0;

void count_items(void* /*in*/, void* /*inout*/, int* count, MPI_Datatype* /*type*/) {
  ASSERT_GT(*count, 0);
  items_seen += static_cast<std::size_t>(*count);
}

TEST(LargeCounts, CollectivesReachEveryByteAndNoMore) {
  const Communicator world{MPI_COMM_WORLD};
  const SparseBytes bytes{large + 1};
  std::memset(bytes.data(), 1, large);
  world.allreduce(bytes.first(large), sum);
  EXPECT_TRUE(bytes.starts_with(large, static_cast<std::uint8_t>(world.size())));
  world.scan(bytes.first(large), sum);
  world.bcast(bytes.first(large), world.size() - 1);
  EXPECT_TRUE(bytes.starts_with(large, static_cast<std::uint8_t>(world.size() * world.size())));
  EXPECT_EQ(bytes.back(), 0);
}

TEST(LargeCounts, OffsetsMayPassFourGibibytes) {
  const Communicator world{MPI_COMM_WORLD};
  constexpr std::size_t far = (std::size_t{1} << 32) + 3;
  const SparseBytes bytes{far * world.size()};
  const std::vector<std::size_t> counts(world.size(), 1);
  std::vector<std::ptrdiff_t> places;
  places.reserve(world.size());
  for (int rank = 0; rank < world.size(); ++rank) places.push_back(rank * std::ptrdiff_t{far});
  bytes[far * world.rank()] = 1;
  world.allgatherv(MPI_IN_PLACE, 0, MPI_UINT8_T, bytes.data(), counts, places, MPI_UINT8_T);

  MPI_Datatype spread = MPI_DATATYPE_NULL;
  MPI_Type_create_resized(MPI_UINT8_T, 0, far, &spread);
  MPI_Type_commit(&spread);
  world.allreduce(MPI_IN_PLACE, bytes.data(), world.size(), spread, sum);
  for (const std::ptrdiff_t place : places) EXPECT_EQ(bytes[place], world.size());
  MPI_Type_free(&spread);
}

TEST(LargeCounts, AnIntCallbackIsSlicedAndAWideOneIsNot) {
  constexpr std::size_t count = 2 * large;
  const SparseBytes in{count};
  const SparseBytes inout{count};
  MPI_Op old = MPI_OP_NULL;
  MPI_Op_create(count_items, 1, &old);
  reduce_local(in.data(), inout.data(), count, MPI_UINT8_T, old);
  EXPECT_EQ(items_seen, count);
  MPI_Op_free(&old);

  std::vector<std::size_t> slices;
  const UserOp wide{
      .apply = [&](const void*, void*, std::size_t items) { slices.push_back(items); }};
  reduce_local(in.data(), inout.data(), count, MPI_UINT8_T, wide);
  EXPECT_EQ(slices, std::vector{count});
}

}  // namespace
}  // namespace allfold::testing
