#include "mpi/array_sum.hpp"

#include "kernels/exact_sum.hpp"
#include "mpi/collectives.hpp"

namespace allfold::mpi {

template <std::floating_point T>
T sum_of(std::span<const T> values, MPI_Comm comm) {
  if (values.data() == nullptr && !values.empty()) {
    fail(ErrorCode::invalid_buffer, "the array is null, but has {} values", values.size());
  }
  kernels::ExactSum total;
  total.add(values);
  const std::span words = total.words();
  perform(
      ReductionArguments{
          Collective::allreduce, MPI_IN_PLACE, words.data(), {words.size()}, MPI_INT64_T, sum},
      {comm});
  return total.rounded<T>();
}

template float sum_of(std::span<const float>, MPI_Comm);
template double sum_of(std::span<const double>, MPI_Comm);

}  // namespace allfold::mpi
