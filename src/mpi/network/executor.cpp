#include "mpi/network/executor.hpp"

#include "memory/plain_payload.hpp"
#include "mpi/network/transfers.hpp"
#include "node/collectives.hpp"

namespace allfold::mpi {
namespace {

using schedule::Action;

/// Lets a node's collectives combine chunks that are already in another payload's wire form.
class WirePayload final : public memory::PackedPayload {
 public:
  explicit WirePayload(memory::Payload& inner)
      : PackedPayload{inner.unit_size(), inner.commutes()}, inner_{inner} {}

  void combine(const std::byte* left, const std::byte* right, std::byte* out,
               Count count) override {
    inner_.combine(left, right, out, count);
  }

 private:
  memory::Payload& inner_;
};

Collective collective_of(Action action) {
  switch (action) {
    case Action::node_reduce: return Collective::reduce;
    case Action::node_exscan: return Collective::exscan;
    case Action::node_gather: return Collective::gather;
    default: return Collective::bcast;
  }
}

[[gnu::noinline]] void take_node_step(const schedule::Step& step, const Window& window,
                                      node::Channel& channel) {
  // Never destroyed: a program may call MPI from an exit handler.
  static const auto* const bytes = new Layout{Layout::of(Element{Scalar::uint8})};
  const Count size{window.bytes(step.chunks)};
  if (size.is_zero()) return;
  const auto buffer = [&](schedule::Place place) {
    return place == schedule::nowhere ? Buffer{nullptr, {}, bytes}
                                      : Buffer{window.address(place, step.chunks), size, bytes};
  };
  Call call{collective_of(step.action), step.peer, buffer(step.from), buffer(step.to)};
  call.in_place = call.send.base == call.receive.base;
  if (call.kind == Collective::gather) {
    call.shares = Shares{Count{size.value() / step.chunks.count}};
    call.send = call.send_block(channel.rank());
  }
  if (schedule::only_moves(call.kind)) {
    memory::BytePayload payload;
    node::perform(channel, payload, call);
  } else {
    WirePayload payload{window.payload()};
    node::perform(channel, payload, call);
  }
}

void run_window(std::span<const schedule::Step> steps, const Window& window, Transfers& transfers,
                node::Channel* channel) {
  for (const schedule::Step& step : steps) {
    transfers.await(step.awaits);
    switch (step.action) {
      case Action::send: transfers.send(step, is_awaited_at_once(step, steps)); break;
      case Action::receive: transfers.receive(step, is_awaited_at_once(step, steps)); break;
      case Action::combine: window.combine(step); break;
      case Action::copy: window.copy(step); break;
      default: take_node_step(step, window, *channel);
    }
  }
  transfers.await_all();
}

}  // namespace

[[gnu::flatten]] void execute(const schedule::Plan& plan, const schedule::Schedule& schedule,
                              Window& window, Link& link, node::Channel* channel) {
  if (std::exchange(link.is_busy, true)) {
    fail(ErrorCode::invalid_communicator,
         "the communicator is unusable: this rank gave up in the middle of a collective");
  }
  window.use_slots(link.scratch(window.start(plan).times(schedule.slots)));
  Transfers transfers{link.handle(), window};
  for (; !window.is_past_end(); window.advance()) {
    run_window(schedule.steps, window, transfers, channel);
  }
  link.is_busy = false;
  if (const int peer = transfers.overflowed_by(); peer >= 0) {
    fail(ErrorCode::truncated, "rank {} sent more than the receive buffer holds", peer);
  }
}

}  // namespace allfold::mpi
