// Sums across the ranks, through the C++ API and through MPI's, which the drop-in may serve.
#include <allfold/allfold.hpp>
#include <array>
#include <cstdio>

int main() {
  MPI_Init(nullptr, nullptr);
  const allfold::Communicator world{MPI_COMM_WORLD};
  std::array ours{world.rank() + 1};
  std::array theirs = ours;
  world.allreduce(std::span{ours}, allfold::sum);
  MPI_Allreduce(MPI_IN_PLACE, theirs.data(), 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  const bool is_right = world.size() == 2 && ours[0] == 3 && theirs[0] == 3;
  if (!is_right) std::fputs("parallel: not the sum of two ranks\n", stderr);
  MPI_Finalize();
  return is_right ? 0 : 1;
}
