#include "mpi/buffers.hpp"
#include "mpi/collectives.hpp"
#include "mpi/communicator_state.hpp"
#include "mpi/native_form.hpp"
#include "mpi/status.hpp"
#include "node/collectives.hpp"

namespace allfold::mpi {
namespace {

void allreduce_natively(const Reduction& reduction, const ConstBuffer& send, const Buffer& receive,
                        const CommunicatorState& comm) {
  constexpr Bytes window{2 << 20};
  memory::Payload& payload = reduction.payload();
  const NativeForm form{reduction};
  const Count units = payload.units_in(send);
  const Count step = std::min(units, std::max(Count{1}, window / payload.unit_size()));
  const memory::Allocation input{step * payload.unit_size()};
  const memory::Allocation output{step * payload.unit_size()};
  for (Count done; done < units; done += step) {
    const Count count = std::min(step, units - done);
    const std::size_t size = (count * payload.unit_size()).value();
    payload.encode(send, done, input.bytes().first(size));
    check(PMPI_Allreduce(input.data(), output.data(), narrow<int>(count.value()), form.type(),
                         form.op(), comm.handle()));
    form.rethrow_failure();
    payload.decode(output.bytes().first(size), receive, done);
  }
}

}  // namespace

Route allreduce(const void* send, void* receive, Count count, const AnyType& type, const AnyOp& op,
                MPI_Comm comm, SetUp when) {
  CommunicatorState& state = CommunicatorState::of(comm);
  const Reduction reduction{type, op, comm};
  const bool in_place = send == MPI_IN_PLACE && !state.is_inter();
  const Buffer output{receive, count, &reduction.layout()};
  const ConstBuffer input{in_place ? receive : send, count, &reduction.layout()};
  if (in_place) {
    require_buffer("the receive buffer", output);
  } else {
    require_separate("the send buffer", input, "the receive buffer", output);
  }
  if (output.size().is_zero()) return Route::served;

  Route route = Route::no_resources;
  if (state.is_inter()) {
    route = Route::intercommunicator;
  } else if (state.size() == 1) {
    if (!in_place) kernels::copy(reduction.layout(), send, receive, count);
    return Route::served;
  } else if (state.is_set_up() || when == SetUp::at_once || state.earns_set_up(output.size())) {
    state.set_up();
    if (node::Channel* channel = state.channel();
        channel != nullptr && node::carries(*channel, reduction.payload())) {
      node::allreduce(*channel, reduction.payload(), input, output);
      return Route::served;
    }
  } else {
    route = Route::young_communicator;
  }
  allreduce_natively(reduction, input, output, state);
  return route;
}

}  // namespace allfold::mpi
