#include "mpi/network/dispatch.hpp"

#include "memory/plain_payload.hpp"
#include "mpi/network/executor.hpp"

namespace allfold::mpi {
namespace {

/// Fits a slot of any channel. Nodes differ in size, and all must choose alike.
constexpr Bytes largest_unit_within_nodes{32 << 10};

/// A flat bcast of this rank's `call`, on which all ranks agree in size.
void run_flat_bcast(Network& network, Link& link, memory::Payload& payload, const Call& call,
                    schedule::Algorithm algorithm) {
  Window window{payload, call, network.rank(), network.ranks()};
  const Network::Program& program = network.program_for({.kind = Collective::bcast,
                                                         .root = call.root,
                                                         .units = window.longest(),
                                                         .may_use_nodes = false,
                                                         .required = algorithm},
                                                        window.access());
  execute(program.plan, program.schedule, window, link, nullptr);
}

void bcast_bytes(Network& network, Link& link, std::span<std::byte> bytes, int root,
                 schedule::Algorithm algorithm) {
  // Never destroyed: a program may call MPI from an exit handler.
  static const auto* const byte = new Layout{Layout::of(Element{Scalar::uint8})};
  const Buffer data{bytes.data(), Count{bytes.size()}, byte};
  const Buffer none{nullptr, {}, byte};
  const bool is_root = network.rank() == root;
  memory::BytePayload payload;
  run_flat_bcast(network, link, payload,
                 {Collective::bcast, root, is_root ? data : none, is_root ? none : data},
                 algorithm);
}

/// Halves depend on the size, which a receiver may state wrongly. So the root's size goes ahead of
/// them, and such a receiver takes part with a buffer of that size.
[[gnu::noinline]] void bcast_in_halves(Network& network, Link& link, memory::Payload& payload,
                                       const Call& call, std::size_t stated) {
  using enum schedule::Algorithm;
  std::size_t sent = stated;
  bcast_bytes(network, link, std::as_writable_bytes(std::span{&sent, 1}), call.root, knomial_tree);
  if (sent == stated) return run_flat_bcast(network, link, payload, call, halving_doubling);
  // The others go on without this rank if it has no memory.
  const memory::Allocation whole =
      link.run({}, nullptr, [&](Messages& /*unused*/) { return memory::Allocation{Bytes{sent}}; });
  bcast_bytes(network, link, whole.bytes(), call.root, halving_doubling);
  payload.decode(whole.bytes().first(std::min(sent, stated)), call.receive, Count{});
  Misfits{sent > stated ? call.root : -1, call.root}.refuse(call.sizes_must_match);
}

}  // namespace

Route perform_on(Network& network, node::Channel* channel, memory::Payload& payload, Call call,
                 bool may_forward) {
  if (may_forward && only_moves(call.kind) && network.has_nothing_for_movers()) {
    return Route::mpi_is_faster;
  }
  Window window{payload, call, network.rank(), network.ranks()};
  const bool is_size_shared = !call.shares_vary || !has_root(call.kind);
  // The size picks the algorithm, so ranks that differ in it cannot follow each other.
  if (!call.shares_vary)
    call.stamp = call.stamp.with((window.longest() * payload.unit_size()).value());
  const schedule::Problem problem{
      .kind = call.kind,
      .root = has_root(call.kind) ? call.root : 0,
      .units = is_size_shared ? window.longest() : Count{},
      .unit_size = payload.unit_size(),
      .commutes = payload.commutes() || only_moves(call.kind),
      .shares_vary = call.shares_vary,
      .may_use_nodes = channel != nullptr && payload.unit_size() <= largest_unit_within_nodes};
  const Network::Program& program = network.program_for(problem, window.access());
  if (may_forward && program.plan.mpi_is_level) return Route::mpi_is_faster;
  Link* link = network.link(may_forward);
  if (link == nullptr) return Route::no_resources;
  const schedule::Shape& shape = program.plan.shape;
  if (call.kind == Collective::bcast && call.stamp.is_empty() && !shape.is_hierarchical &&
      shape.recipe->algorithm == schedule::Algorithm::halving_doubling) {
    bcast_in_halves(network, *link, payload, call, window.longest().value());
  } else {
    execute(program.plan, program.schedule, window, *link, channel);
  }
  return Route::served;
}

}  // namespace allfold::mpi
