// Exact nearest-neighbour search in a collection that is too large for one process.
//
//   mpiexec -n 4 nearest_neighbours POINTS.fvecs QUERIES.fvecs [FIRST_ID] > nearest.tsv
//
// In an .fvecs file, each vector is a 32-bit length and that many floats. Points have the ids
// FIRST_ID, FIRST_ID + 1 and so on. A line of output holds a query's number, the id of its nearest
// point and their Euclidean distance. The lowest id wins a tie, whatever the number of ranks.
//
// Each rank streams through its own share of the points, and offers its best matches to the ranks
// that own the queries. MINLOC keeps the best offer, so no rank waits for another until the end.
#include <algorithm>
#include <allfold/allfold.hpp>
#include <charconv>
#include <cinttypes>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <limits>
#include <string>
#include <vector>

namespace {

/// A squared distance, and the id of the point at that distance.
using Match = allfold::Loc<double, std::int64_t>;

constexpr Match no_match{std::numeric_limits<double>::infinity(),
                         std::numeric_limits<std::int64_t>::max()};

class VectorFile {
 public:
  explicit VectorFile(const std::string& path) : path_{path}, file_{path, std::ios::binary} {
    if (!file_) refuse("cannot be opened");
    const std::int32_t length = read_length();
    if (length <= 0) refuse("does not begin with a vector");
    dimensions_ = static_cast<std::size_t>(length);
    const std::uintmax_t bytes = std::filesystem::file_size(path);
    if (bytes % record_size() != 0) refuse("ends in the middle of a vector");
    size_ = bytes / record_size();
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t dimensions() const { return dimensions_; }

  /// The coordinates of `count` vectors, end to end.
  std::vector<float> read(std::size_t first, std::size_t count) {
    std::vector<float> coordinates(count * dimensions_);
    file_.seekg(static_cast<std::streamoff>(first * record_size()));
    for (std::size_t at = 0; at < count; ++at) {
      const std::span vector = std::span{coordinates}.subspan(at * dimensions_, dimensions_);
      const bool has_length = std::cmp_equal(read_length(), dimensions_);
      file_.read(reinterpret_cast<char*>(vector.data()), std::ssize(std::as_bytes(vector)));
      if (!file_ || !has_length ||
          !std::ranges::all_of(vector, [](float x) { return std::isfinite(x); })) {
        refuse("has no " + std::to_string(dimensions_) + " finite numbers in vector " +
               std::to_string(first + at));
      }
    }
    return coordinates;
  }

 private:
  [[nodiscard]] std::size_t record_size() const { return 4 * (1 + dimensions_); }

  std::int32_t read_length() {
    std::int32_t length = 0;
    file_.read(reinterpret_cast<char*>(&length), sizeof length);
    return file_ ? length : 0;
  }

  [[noreturn]] void refuse(const std::string& reason) const {
    throw std::runtime_error{path_ + " " + reason};
  }

  std::string path_;
  std::ifstream file_;
  std::size_t dimensions_ = 0;
  std::size_t size_ = 0;
};

struct Share {
  std::size_t first;
  std::size_t count;
};

Share share_of(std::size_t total, int rank, int ranks) {
  const std::size_t each = (total + ranks - 1) / ranks;
  const std::size_t first = std::min(total, each * rank);
  return {first, std::min(each, total - first)};
}

Match nearest_to(std::span<const float> query, std::span<const float> points, std::int64_t id) {
  Match best = no_match;
  for (std::size_t at = 0; at < points.size(); at += query.size(), ++id) {
    double squares = 0;
    for (std::size_t axis = 0; axis < query.size(); ++axis) {
      const double difference = double{query[axis]} - points[at + axis];
      squares += difference * difference;
    }
    if (squares < best.value) best = {squares, id};
  }
  return best;
}

/// Gives rank 0 a match for each query.
std::vector<Match> search(const allfold::Communicator& world, VectorFile& points,
                          VectorFile& query_file, std::int64_t first_id) {
  const std::size_t dimensions = points.dimensions();
  const std::vector<float> queries = query_file.read(0, query_file.size());
  std::vector<std::size_t> counts(world.size());
  for (int rank = 0; rank < world.size(); ++rank)
    counts[rank] = share_of(query_file.size(), rank, world.size()).count;

  allfold::Window<Match> best{world, counts[world.rank()], no_match};
  {
    const allfold::Epoch epoch = best.fence();
    const Share mine = share_of(points.size(), world.rank(), world.size());
    const std::size_t batch = (1 << 16) / dimensions + 1;  // About 256 KiB, which stays in cache.
    std::vector<Match> offers(query_file.size());
    for (std::size_t first = mine.first; first < mine.first + mine.count; first += batch) {
      const auto some = points.read(first, std::min(batch, mine.first + mine.count - first));
      for (std::size_t query = 0; query < offers.size(); ++query) {
        offers[query] = nearest_to(std::span{queries}.subspan(query * dimensions, dimensions), some,
                                   first_id + static_cast<std::int64_t>(first));
      }
      for (int owner = 0; owner < world.size(); ++owner) {
        const Share theirs = share_of(offers.size(), owner, world.size());
        best.accumulate(std::span{offers}.subspan(theirs.first, theirs.count), allfold::minloc,
                        owner);
      }
    }
  }

  std::vector<Match> all(world.rank() == 0 ? query_file.size() : 0);
  world.gatherv(best.local(), std::span{all}, counts, 0);
  return all;
}

std::int64_t parse_first_id(const std::string& text, std::size_t points) {
  const std::int64_t highest = no_match.index - static_cast<std::int64_t>(points);
  std::int64_t id = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), id);
  if (error != std::errc{} || end != text.data() + text.size() || id < 0 || id > highest)
    throw std::runtime_error{"FIRST_ID is " + text + ", not from 0 to " + std::to_string(highest)};
  return id;
}

void run(const std::vector<std::string>& arguments) {
  if (arguments.size() < 2 || arguments.size() > 3)
    throw std::runtime_error{"the arguments are POINTS.fvecs QUERIES.fvecs [FIRST_ID]"};
  VectorFile points{arguments[0]};
  VectorFile queries{arguments[1]};
  if (points.dimensions() != queries.dimensions()) {
    throw std::runtime_error{"the points have " + std::to_string(points.dimensions()) +
                             " dimensions, but the queries " +
                             std::to_string(queries.dimensions())};
  }
  const auto first_id = arguments.size() == 3 ? parse_first_id(arguments[2], points.size()) : 0;
  const auto matches = search(allfold::Communicator{MPI_COMM_WORLD}, points, queries, first_id);
  for (std::size_t query = 0; query < matches.size(); ++query) {
    std::printf("%zu\t%" PRId64 "\t%.9g\n", query, matches[query].index,
                std::sqrt(matches[query].value));
  }
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  try {
    run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "nearest_neighbours: %s\n", error.what());
    return 1;  // The launcher stops the other ranks. After MPI_Abort, it may drop the message.
  }
  MPI_Finalize();
}
