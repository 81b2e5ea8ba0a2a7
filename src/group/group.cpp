#include "group/group.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "engine/task.hpp"
#include "engine/topology.hpp"
#include "group/transport.hpp"
#include "node/relax.hpp"

namespace allfold::group {
namespace {

using namespace std::chrono_literals;

/// So long before a timeout the others are asked where they are, and the error comes on time.
constexpr Seconds time_for_answers = 500ms;
/// Shorter waits are too common to ask whether the peer is alive.
constexpr auto suspicious_wait = 1ms;

}  // namespace

Group::Group(Place place, Members::Allgather allgather, Seconds timeout,
             InterruptCheck is_interrupted)
    : is_interrupted_{is_interrupted}, members_{place.rank, place.ranks, place.rank_in_job} {
  members_.gather = std::move(allgather);
  const bool spans_nodes = std::ranges::max(engine::find_nodes(members_)) > 0;
  std::unique_ptr<fabric::Fabric> fabric =
      spans_nodes ? nullptr : fabric::connect_inboxes(members_);
  if (!fabric) fabric = fabric::connect_ucx(members_);
  messenger_ = std::make_unique<Messenger>(std::move(fabric), rank(), ranks(), timeout);

  members_.transport = [this] { return make_transport(*messenger_, [this] { give_up(); }); };
  team_ = engine::Team::connect(members_);
  team_->on_long_wait = [this](int peer, bool is_first_look) { keep_waiting(peer, is_first_look); };
  // A team without shared memory opens its link here. From then on it can set itself up.
  ArrayCall barrier{{Collective::barrier}, rank(), ranks()};
  team_->route_for(barrier.signature, members_);
  members_.gather = [this](std::span<const std::byte> own, void* all) {
    ArrayCall call{{.kind = Collective::allgather,
                    .send = {{reinterpret_cast<std::uintptr_t>(own.data()), own.size()}},
                    .receive = {{reinterpret_cast<std::uintptr_t>(all), own.size() * ranks()}}},
                   rank(),
                   ranks()};
    follow_route(call);
  };
}

Group::~Group() {
  if (!queue_.is_idle()) messenger_->fail("the process group was dropped with calls under way");
  queue_.stop();
  messenger_->close();
}

void Group::run(ArrayCall call, std::optional<Seconds> timeout) {
  queue_.run([&] { perform(call, timeout); });
}

std::shared_ptr<Work> Group::start(ArrayCall call, std::optional<Seconds> timeout) {
  return queue_.start(
      [this, call = std::move(call), timeout]() mutable { perform(call, timeout); });
}

void Group::perform(ArrayCall& call, std::optional<Seconds> timeout) {
  messenger_->require_working();
  if (current_ != nullptr)
    fail(ErrorCode::network, "a signal handler cannot use a group that is in the middle of a call");
  messenger_->count_call();
  current_ = &call;
  timeout_ = timeout.value_or(messenger_->timeout());
  patience_.reset();
  const std::unique_ptr<Group, void (*)(Group*)> ending{
      this, [](Group* self) { self->current_ = nullptr; }};
  try {
    follow_route(call);
  } catch (const Interrupted&) {
    give_up();
    throw;
  } catch (const std::exception&) {
    std::rethrow_exception(give_up());
  }
  messenger_->end_call();
}

void Group::follow_route(ArrayCall& call) {
  const engine::Route route = team_->route_for(call.signature, members_);
  if (!route.is_served())
    fail(ErrorCode::out_of_memory, "a rank has no memory for the group's messages");
  engine::Task{team_.get(), call.call, call.terms, call.signature, route}.run();
}

void Group::keep_waiting(int peer, bool is_first_look) {
  if (is_first_look || !patience_) {
    patience_.emplace(queue_.runs_in_background() ? background_spin : foreground_spin,
                      is_interrupted_);
    has_called_the_roll_ = false;
  }
  const Clock::duration waited = patience_->rest(messenger_->progress());
  if (peer >= 0 && waited > suspicious_wait) messenger_->require_present(peer);
  if (waited > timeout_ - std::min(time_for_answers, timeout_ / 2)) {
    if (!std::exchange(has_called_the_roll_, true)) return messenger_->call_the_roll();
    if (waited > timeout_) refuse_lateness();
  }
}

void Group::refuse_lateness() {
  const std::vector<int> absent = messenger_->absentees();
  constexpr std::size_t most_named = 16;
  const auto named = std::span{absent}.first(std::min(absent.size(), most_named));
  throw Error{
      ErrorCode::timeout,
      describe_timeout(
          timeout_, absent.empty() ? "data, though all ranks have begun the call"
                                   : fmt::format("rank{} {}{}", absent.size() > 1 ? "s" : "",
                                                 fmt::join(named, ", "),
                                                 absent.size() > most_named ? " and others" : ""))};
}

// The current exception is the reason.
std::exception_ptr Group::give_up() {
  std::string_view reason;
  bool is_an_echo = false;
  try {
    throw;
  } catch (const Error& error) {
    reason = error.what();
    is_an_echo = error.code() == ErrorCode::invalid_communicator;
  } catch (const std::exception& error) {
    reason = error.what();
  }
  // That setting belongs to MPI jobs.
  reason = reason.substr(0, reason.find("; ALLFOLD_CHECK"));
  const std::string text = fmt::format("{}: {}", current_->description(), reason);
  return is_an_echo ? messenger_->fail_after_another(text) : messenger_->fail(text);
}

bool Group::wait(Work& work, std::optional<Seconds> limit) {
  auto* message = dynamic_cast<Message*>(&work);
  if (message == nullptr && !queue_.wait(work, limit)) return false;
  if (!work.has_ended()) {
    if (!limit) messenger_->await(*message);
    Patience patience{foreground_spin, is_interrupted_};
    try {
      for (node::Yielder yielder; !work.has_ended(); yielder.give_way()) {
        const std::uint64_t moves = messenger_->progress();
        if (!work.has_ended() && patience.rest(moves) > limit.value_or(Seconds::max()))
          return false;
      }
    } catch (const Error&) {
      if (!work.has_ended()) throw;
    }
  }
  work.throw_failure();
  return true;
}

void Group::close() {
  try {
    queue_.run([&] { messenger_->close(); });
  } catch (const Interrupted&) {
    abort("it was interrupted");
    throw;
  }
  abort("the process group has been destroyed");
}

void Group::abort(const std::string& reason) {
  messenger_->fail(reason);
  // From a step or a signal handler, the call that is running still needs both.
  if (queue_.is_run_by_this_thread()) return;
  queue_.stop();
  queue_.run([&] { team_.reset(); });
}

}  // namespace allfold::group
