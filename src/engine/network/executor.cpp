#include "engine/network/executor.hpp"

#include <bit>
#include <list>

#include "memory/plain_payload.hpp"

namespace allfold::engine {
namespace {

constexpr std::size_t stream_scratch_budget = 16 << 20;

void run_track(Team& team, const schedule::Choice& choice, const schedule::Schedule& schedule,
               Cursor& cursor) {
  Link& link = *team.link();
  const Misfits misfits = link.run(cursor.call().stamp, team.channel(), [&] {
    cursor.use_slots(link.scratch(cursor.start(choice).times(schedule.slots)));
    Track track{schedule.steps, cursor, link, team.channel()};
    while (track.proceed()) link.give_way();
    return track.misfits();
  });
  misfits.refuse(cursor.call().sizes_must_match);
}

void bcast_bytes(Team& team, std::span<std::byte> bytes, int root, schedule::Algorithm algorithm,
                 const schedule::Choice* planned = nullptr) {
  const Buffer data{bytes.data(), Count{bytes.size()}, &layout_of_bytes()};
  const Buffer none{nullptr, {}, &layout_of_bytes()};
  const bool is_root = team.rank() == root;
  const Call call{Collective::bcast, root, is_root ? data : none, is_root ? none : data};
  memory::BytePayload payload;
  Cursor cursor{payload, call, team.rank(), team.ranks()};
  const schedule::Choice choice =
      planned != nullptr ? *planned
                         : schedule::choose({.kind = call.kind, .root = root, .units = data.count},
                                            team.map(), {algorithm, true});
  run_track(team, choice, *team.schedule_for(choice.shape, cursor.access()), cursor);
}

/// Halves depend on the size, which a receiver in the drop-in may state wrongly. So the root's size
/// and its cut go ahead of them, and such a receiver takes part with a buffer of that size.
[[gnu::noinline]] void bcast_in_halves(Team& team, schedule::Choice choice,
                                       const schedule::Schedule& schedule, Cursor& cursor) {
  using enum schedule::Algorithm;
  const Call& call = cursor.call();
  const std::size_t stated = cursor.longest().value();
  std::array<std::size_t, 3> heading{stated, choice.chunk_length.value(),
                                     static_cast<std::size_t>(choice.shape.chunks)};
  bcast_bytes(team, std::as_writable_bytes(std::span{heading}), call.root, knomial_tree);
  const auto [sent, chunk_length, chunks] = heading;
  if (sent == stated) return run_track(team, choice, schedule, cursor);

  choice.chunk_length = Count{chunk_length};
  choice.shape.chunks = narrow<int>(chunks);
  // The others go on without this rank if it has no memory.
  const memory::Allocation whole =
      team.link()->run({}, nullptr, [size = sent] { return memory::Allocation{Bytes{size}}; });
  bcast_bytes(team, whole.bytes(), call.root, halving_doubling, &choice);
  cursor.payload().decode(whole.bytes().first(std::min(sent, stated)), call.receive, Count{});
  Misfits{sent > stated ? call.root : -1, call.root}.refuse(call.sizes_must_match);
}

struct StreamTrack {
  StreamTrack(Cursor first, StreamSlots own_slots, const schedule::Schedule& schedule, Link& link,
              int number, int tracks)
      : cursor{std::move(first)},
        slots{std::move(own_slots)},
        track{schedule.steps, cursor, link, slots, number, tracks} {}

  Cursor cursor;
  StreamSlots slots;
  Track track;
};

}  // namespace

void execute(Team& team, const schedule::Choice& choice, const schedule::Schedule& schedule,
             Cursor& cursor) {
  const Call& call = cursor.call();
  const bool has_halves = call.kind == Collective::bcast && !choice.shape.is_hierarchical &&
                          choice.shape.recipe->algorithm == schedule::Algorithm::halving_doubling;
  (has_halves && call.stamp.is_empty()) ? bcast_in_halves(team, choice, schedule, cursor)
                                        : run_track(team, choice, schedule, cursor);
}

Traffic execute(Team& team, const schedule::Choice& choice, Cursor& cursor,
                const StreamCoder& coder) {
  Link& link = *team.link();
  return link.run({}, team.channel(), [&] {
    const auto schedule = team.schedule_for(choice.shape, {.in_place = cursor.call().in_place});
    const Bytes chunk = cursor.start(choice);
    const std::size_t capacity =
        memory::whole_cache_lines(coder.capacity(chunk / cursor.payload().unit_size()).value());
    const std::size_t track_size = capacity * schedule->slots;
    const std::size_t count = std::bit_floor(std::clamp<std::size_t>(
        stream_scratch_budget / track_size, 1, cursor.must_keep_order() ? 1 : Link::lanes));
    std::byte* memory = link.scratch(Bytes{count * track_size + capacity} + chunk);
    std::byte* shared = memory + count * track_size;
    StreamWorkspace workspace{coder, capacity, shared, shared + capacity};

    std::list<StreamTrack> tracks;
    for (; tracks.size() < count && !cursor.is_past_end(); cursor.advance(), memory += track_size) {
      tracks.emplace_back(cursor, StreamSlots{workspace, memory, schedule->slots}, *schedule, link,
                          narrow<int>(tracks.size()), narrow<int>(count));
    }
    for (;; link.give_way()) {
      bool has_work = false;
      for (StreamTrack& each : tracks) has_work |= each.track.proceed();
      if (!has_work) break;
    }
    Traffic total;
    for (const StreamTrack& each : tracks)
      total = {total.sent + each.track.traffic().sent, total.plain + each.track.traffic().plain};
    return total;
  });
}

}  // namespace allfold::engine
