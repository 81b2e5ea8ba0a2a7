#include "mpi/array_sum.hpp"

#include "kernels/exact_sum.hpp"
#include "memory/device/staged_payload.hpp"
#include "mpi/collectives.hpp"

namespace allfold::mpi {
namespace {

template <std::floating_point T>
void add_anywhere(std::span<const T> values, kernels::ExactSum& total) {
  const Layout layout = Layout::of(element_of<T>);
  const ConstBuffer buffer{values.data(), Count{values.size()}, &layout};
  const memory::Residence where = memory::residence_of(buffer);
  if (!where.is_on_device()) return total.add(values);
  memory::ElementPayload plain{sum, element_of<T>};
  memory::StagedPayload staged{plain, element_of<T>, {where}};
  staged.start();
  std::vector<T> piece(std::min<std::size_t>(values.size(), 1 << 14));
  for (std::size_t done = 0; done < values.size(); done += piece.size()) {
    piece.resize(std::min(piece.size(), values.size() - done));
    staged.encode(buffer, Count{done}, std::as_writable_bytes(std::span{piece}));
    total.add(std::span<const T>{piece});
  }
  staged.finish();
}

}  // namespace

template <std::floating_point T>
T sum_of(std::span<const T> values, MPI_Comm comm) {
  if (values.data() == nullptr && !values.empty()) {
    fail(ErrorCode::invalid_buffer, "the array is null, but has {} values", values.size());
  }
  kernels::ExactSum total;
  add_anywhere(values, total);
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
