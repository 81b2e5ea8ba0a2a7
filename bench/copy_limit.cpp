// A long allreduce beside its limit: every rank must at least read its input and write its result.
#include <algorithm>
#include <allfold/allfold.hpp>
#include <array>
#include <cstdio>
#include <vector>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const allfold::Communicator world{MPI_COMM_WORLD};
  constexpr int samples = 15;
  for (std::size_t mib = 1; mib <= 64; mib *= 4) {
    std::vector<float> in(mib << 18);
    std::vector<float> out(in.size());
    std::array<std::array<double, samples>, 2> seconds{};
    for (int turn = 0; turn < 2 * samples; ++turn) {
      std::ranges::fill(in, static_cast<float>(turn));
      MPI_Barrier(MPI_COMM_WORLD);
      const double start = MPI_Wtime();
      if (turn % 2 == 0) {
        std::ranges::copy(in, out.begin());
      } else {
        world.allreduce(std::span{in}, std::span{out}, allfold::sum);
      }
      seconds[turn % 2][turn / 2] = MPI_Wtime() - start;
    }
    for (auto& side : seconds) {
      world.allreduce(std::span{side}, allfold::max);
      std::ranges::sort(side);
    }
    const double copy = seconds[0][samples / 2];
    const double allreduce = seconds[1][samples / 2];
    if (world.rank() != 0) continue;
    std::printf("%2zu MiB: memcpy %7.0f us, allreduce %7.0f us, %.0f%% of the limit\n", mib,
                copy * 1e6, allreduce * 1e6, 100 * copy / allreduce);
  }
  MPI_Finalize();
}
