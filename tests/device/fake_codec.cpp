#include "fake_codec.hpp"

#include <memory>
#include <utility>

#include "cuda/codec_bodies.hpp"

namespace allfold::testing {
namespace {

/// Odd chunks take their members backwards, so a phase that reads what it writes gives wrong bytes.
struct SerialTeam {
  bool is_backwards;

  template <class Work>
  void each(Work work) const {
    for (unsigned turn = 0; turn < cuda::team_size; ++turn)
      work(is_backwards ? cuda::team_size - 1 - turn : turn);
  }

  static std::uint64_t scan(std::uint64_t* values) {
    std::uint64_t total = 0;
    for (unsigned member = 0; member < cuda::team_size; ++member)
      total += std::exchange(values[member], total);
    return total;
  }
};

}  // namespace

void run_codec_on_cpu(const memory::CodecJob& job) {
  constexpr std::uint64_t searchers = 3;
  for (std::uint64_t thread = 0; cuda::is_search(job) && thread < searchers; ++thread)
    cuda::search_stream(job, {thread, searchers});
  if (cuda::is_search(job)) return;
  const auto cells = std::make_unique_for_overwrite<cuda::ChunkCells>();
  // Backwards, so that a write past a chunk's end spoils the next chunk.
  for (std::uint64_t chunk = job.chunks(); chunk-- > 0;) {
    std::memset(static_cast<void*>(cells.get()), 0xa5, sizeof *cells);
    with_float(job.scalar, [&]<class T>(T /*zero*/) {
      cuda::ChunkBody<T, SerialTeam>{{chunk % 2 == 1}, *cells, job, chunk}.run();
    });
  }
}

}  // namespace allfold::testing
