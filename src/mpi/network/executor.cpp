#include "mpi/network/executor.hpp"

#include <bit>
#include <list>

#include "memory/plain_payload.hpp"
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
  call.stamp = window.call().stamp;
  if (call.kind == Collective::gather) {
    call.shares = Shares{Count{size.value() / step.chunks.count}};
    call.send = call.send_block(channel.rank());
  }
  if (only_moves(call.kind)) {
    memory::BytePayload payload;
    node::perform(channel, payload, call);
  } else {
    WirePayload payload{window.payload()};
    node::perform(channel, payload, call);
  }
}

/// `streams` is null if the slots hold plain units.
void take_step(const schedule::Step& step, const Window& window, StreamSlots* streams,
               Transfers& transfers, node::Channel* channel) {
  switch (step.action) {
    case Action::send: return transfers.send(step);
    case Action::receive: return transfers.receive(step);
    case Action::combine:
      return streams != nullptr ? streams->combine(step, window) : window.combine(step);
    case Action::copy: return streams != nullptr ? streams->copy(step, window) : window.copy(step);
    default: return take_node_step(step, window, *channel);
  }
}

void run_window(std::span<const schedule::Step> steps, const Window& window, Transfers& transfers,
                node::Channel* channel) {
  for (const schedule::Step& step : steps) {
    transfers.await(step.awaits);
    take_step(step, window, nullptr, transfers, channel);
  }
  transfers.await(~0U);
}

/// Window `n` has lane `n % stream_lanes`, however many tracks a rank runs. Each rank has a
/// power of two of them, so the windows of one lane share a track, and their messages keep order.
constexpr std::size_t stream_lanes = Messages::lanes;
constexpr std::size_t stream_scratch_budget = 16 << 20;

/// Runs every few windows of a call, one after another, and never waits.
class Track {
 public:
  Track(Window first, std::size_t number, StreamSlots slots, Messages& messages)
      : window_{std::move(first)},
        number_{number},
        slots_{std::move(slots)},
        transfers_{messages, window_, slots_, narrow<int>(number)} {}

  /// Takes the steps that can be taken now, up to the end of a window. Says whether any remain.
  bool proceed(std::span<const schedule::Step> steps, std::size_t tracks) {
    if (window_.is_past_end()) return false;
    transfers_.use_lane(static_cast<int>(number_ % stream_lanes));
    for (; next_ < steps.size(); ++next_) {
      if (!transfers_.have_ended(steps[next_].awaits)) return true;
      take_step(steps[next_], window_, &slots_, transfers_, nullptr);
    }
    if (!transfers_.have_ended(~0U)) return true;
    next_ = 0;
    number_ += tracks;
    for (std::size_t skipped = 0; skipped < tracks; ++skipped) window_.advance();
    return true;
  }

  [[nodiscard]] Traffic traffic() const { return transfers_.traffic(); }

 private:
  Window window_;
  std::size_t number_;
  StreamSlots slots_;
  Transfers transfers_;
  std::size_t next_ = 0;
};

Traffic run_tracks(const schedule::Plan& plan, const schedule::Schedule& schedule, Window& window,
                   Link& link, Messages& messages, const StreamCoder& coder) {
  const Bytes chunk = window.start(plan);
  const std::size_t capacity =
      memory::whole_cache_lines(coder.capacity(chunk / window.payload().unit_size()).value());
  const std::size_t track_size = capacity * schedule.slots;
  const std::size_t most_tracks = window.must_keep_order() ? 1 : stream_lanes;
  const std::size_t count =
      std::bit_floor(std::clamp<std::size_t>(stream_scratch_budget / track_size, 1, most_tracks));
  std::byte* memory = link.scratch(Bytes{count * track_size + capacity} + chunk);
  std::byte* shared = memory + count * track_size;
  StreamWorkspace workspace{coder, capacity, shared, shared + capacity};

  std::list<Track> tracks;
  for (; tracks.size() < count && !window.is_past_end(); window.advance(), memory += track_size) {
    tracks.emplace_back(window, tracks.size(), StreamSlots{workspace, memory, schedule.slots},
                        messages);
  }
  for (bool has_work = true; has_work;) {
    has_work = false;
    for (Track& track : tracks) has_work |= track.proceed(schedule.steps, count);
  }

  Traffic total;
  for (const Track& track : tracks) {
    total = {total.sent + track.traffic().sent, total.plain + track.traffic().plain};
  }
  return total;
}

}  // namespace

[[gnu::flatten]] void execute(const schedule::Plan& plan, const schedule::Schedule& schedule,
                              Window& window, Link& link, node::Channel* channel) {
  const Misfits misfits = link.run(window.call().stamp, channel, [&](Messages& messages) {
    window.use_slots(link.scratch(window.start(plan).times(schedule.slots)));
    Transfers transfers{messages, window};
    do {
      run_window(schedule.steps, window, transfers, channel);
      window.advance();
    } while (!window.is_past_end());
    return transfers.misfits();
  });
  misfits.refuse(window.call().sizes_must_match);
}

Traffic execute(const schedule::Plan& plan, const schedule::Schedule& schedule, Window& window,
                Link& link, const StreamCoder& coder) {
  return link.run({}, nullptr, [&](Messages& messages) {
    return run_tracks(plan, schedule, window, link, messages, coder);
  });
}

}  // namespace allfold::mpi
