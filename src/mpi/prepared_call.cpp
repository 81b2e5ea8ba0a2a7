#include "mpi/prepared_call.hpp"

#include "mpi/team_pool.hpp"

namespace allfold::mpi {
namespace {

/// Beyond so many teams in a process, the shared memory that is left is for communicators.
constexpr int most_teams_with_persistent_calls = 32;

/// Ranks may start persistent calls in different orders, so each has a team of its own.
std::shared_ptr<engine::Team> lease_own_team(const CommunicatorState& comm) {
  try {
    // Without Allfold, making the request might not wait for other ranks at all.
    return lease_team(Ranks{comm.handle(), Ranks::Votes::give_way},
                      leased_teams() < most_teams_with_persistent_calls);
  } catch (const engine::TeamLacksMemory&) {
    return nullptr;
  }
}

Shares::Share hull_of(const ConstBuffer& buffer, const Shares& shares) {
  return shares.listed().empty() ? Shares::Share{buffer.count, 0}
                                 : shares.hull(narrow<int>(shares.listed().size()));
}

bool starts_at_base(const ConstBuffer& buffer, Shares::Share hull) {
  return buffer.size().is_zero() ||
         (hull.first >= 0 && buffer.layout->true_lower_bound() == Offset{} &&
          buffer.layout->extent() > Offset{});
}

}  // namespace

void PreparedCall::take_route(const Caller& caller, CommunicatorState& comm) {
  const engine::Signature& signature = checked_.signature;
  route_ = comm.route_for(signature);
  engine::Team* team = comm.team().get();
  if (caller.timing != Timing::blocking) comm_ = comm.weak_handle();
  if (caller.timing == Timing::nonblocking) team_ = comm.team();
  if (caller.timing == Timing::persistent && route_.is_served() &&
      route_.path != engine::Path::local) {
    team = (team_ = lease_own_team(comm)).get();
    route_ = team != nullptr ? team->route_for(signature, comm.ranks())
                             : engine::plan({comm.size(), Reason::no_resources}, signature);
  }
  if (route_.is_served()) {
    carrier_.emplace<engine::Task>(team, checked_.call, checked_.terms, signature, route_);
  } else {
    team_ = nullptr;
    carrier_.emplace<Forwarded>(checked_, route_.form, comm, caller.info);
  }
}

bool PreparedCall::make_movable(const void* send, const void* receive) {
  const Call& call = checked_.call;
  const bool lacks_send = call.in_place && send == MPI_IN_PLACE;
  const bool lacks_receive = call.in_place && receive == MPI_IN_PLACE;
  const Forwarded* native = forwarded();
  // A lack of resources may pass, and all ranks must notice that in the same call.
  if (checked_.signature.has_user_op() || route_.reason == Reason::no_resources ||
      (call.in_place && !lacks_send && !lacks_receive) ||
      (native != nullptr && !native->is_direct())) {
    return false;
  }
  if (checked_.send_type) checked_.send_type->note_recipe();
  if (checked_.receive_type) checked_.receive_type->note_recipe();
  const auto address = [](const void* pointer) {
    return Offset{reinterpret_cast<std::intptr_t>(pointer)};
  };
  const Shares::Share sent = hull_of(call.send, call.send_shares);
  const Shares::Share received = hull_of(call.receive, call.receive_shares);
  if (!starts_at_base(call.send, sent) || !starts_at_base(call.receive, received)) return false;
  const auto span_of = [](const ConstBuffer& buffer, Shares::Share hull) {
    return buffer.layout->footprint(Count{narrow<std::size_t>(hull.first)} + hull.count)
        .size()
        .value();
  };
  if (lacks_send) own_block_ = address(call.send.base) - address(receive);
  if (lacks_receive) own_block_ = address(call.receive.base) - address(send);
  send_span_ = lacks_send ? 0 : span_of(call.send, sent);
  receive_span_ = lacks_receive ? 0
                                : std::max(span_of(call.receive, received),
                                           lacks_send ? span_of(call.send, sent) : 0);
  return std::max(send_span_, receive_span_) <= address_space.value() &&
         are_plain_host_arrays(send, send_span_, receive, receive_span_);
}

MPI_Comm PreparedCall::communicator() const {
  const auto handle = comm_.lock();
  return handle ? *handle : MPI_COMM_NULL;
}

void PreparedCall::start() {
  auto* task = std::get_if<engine::Task>(&carrier_);
  task != nullptr ? task->start() : std::get<Forwarded>(carrier_).start();
}

bool PreparedCall::progress() {
  auto* task = std::get_if<engine::Task>(&carrier_);
  if (task != nullptr ? !task->progress() : !std::get<Forwarded>(carrier_).progress()) return false;
  checked_.require_own_block_to_fit();
  return true;
}

}  // namespace allfold::mpi
