#include "rma/checked_accumulate.hpp"

#include "core/overlap.hpp"
#include "mpi/arguments.hpp"
#include "mpi/buffers.hpp"
#include "mpi/operation.hpp"

namespace allfold::mpi::rma {
namespace {

BuiltinOp accumulate_op(const AnyOp& op) {
  const auto builtin = builtin_op(op);
  if (!builtin || *builtin > no_op)
    fail(ErrorCode::invalid_op, "an accumulate takes only a built-in op");
  return *builtin;
}

Element only_element(const char* name, const Layout& layout) {
  const auto element = layout.uniform_element();
  if (!element) fail(ErrorCode::invalid_type, "the {}'s type mixes basic types", name);
  return *element;
}

}  // namespace

CheckedAccumulate::CheckedAccumulate(const AccumulateCall& access, const Peers& peers)
    : target_type_{access.target_items.type} {
  Update& u = update_;
  u.op = accumulate_op(access.op);
  u.rank = access.target;
  u.target = {nullptr, Integer{access.target_items.count}.as_count("the target's count"),
              &target_type_.layout()};
  const bool is_empty = u.target.size().is_zero();
  if (!is_empty) u.element = only_element("target", *u.target.layout);
  const Count room = elements_of("target", u.target);

  if (u.op != no_op) {
    u.origin = {access.origin, Integer{access.origin_items.count}.as_count("the origin's count"),
                &origin_type_.emplace(access.origin_items.type).layout()};
    u.touched = u.combined = elements_of("origin", u.origin);
    require_buffer("the origin", u.origin);
    if (u.combined > room) {
      fail(ErrorCode::truncated, "the origin has {} elements, but the target only {}",
           u.combined.value(), room.value());
    }
  }
  if (access.kind != AccumulateCall::Kind::accumulate) {
    u.result = {access.result, Integer{access.result_items.count}.as_count("the result's count"),
                &result_type_.emplace(access.result_items.type).layout()};
    u.touched = room;
    if (const Count fetched = elements_of("result", u.result); fetched < room) {
      fail(ErrorCode::truncated, "the target has {} elements, but the result only {}", room.value(),
           fetched.value());
    }
    require_buffer("the result", u.result);
  }
  if (is_empty) return;
  if (access.kind >= AccumulateCall::Kind::fetch_and_op && room != Count{1}) {
    fail(ErrorCode::invalid_type, "the type has {} elements, but must be a basic one",
         room.value());
  }
  if (access.kind == AccumulateCall::Kind::compare_and_swap) {
    if (!is_comparable(u.element)) {
      fail(ErrorCode::invalid_type, "a compare-and-swap takes an integer, a bool or a byte, not {}",
           name_of(u.element));
    }
    u.compare = access.compare;
    require_buffer("the value to compare", {u.compare, Count{1}, u.target.layout});
  }
  place_target(access.displacement, peers);
  if (overlaps_itself(*u.target.layout, u.target.count)) {
    fail(ErrorCode::invalid_type, "the target's entries overlap: {} bytes of them in a span of {}",
         u.target.size().value(), u.target.layout->footprint(u.target.count).size().value());
  }
}

Count CheckedAccumulate::elements_of(const char* name, const ConstBuffer& buffer) const {
  if (buffer.size().is_zero()) return {};
  const Element element = only_element(name, *buffer.layout);
  if (element != update_.element && update_.element != Element{}) {
    fail(ErrorCode::invalid_type, "the {} holds {}, but the target holds {}", name,
         name_of(element), name_of(update_.element));
  }
  return buffer.layout->size() == size_of(element) ? buffer.count
                                                   : buffer.size() / size_of(element);
}

void CheckedAccumulate::place_target(std::int64_t displacement, const Peers& peers) {
  const Peer& peer = peers[update_.rank];
  const Footprint span = update_.target.layout->footprint(update_.target.count);
  if (peers.is_dynamic()) {
    update_.target.base = displace(peer.base, Offset{displacement});
    return;
  }
  if (displacement < 0) {
    fail(ErrorCode::invalid_displacement, "the displacement is {}, but must not be negative",
         displacement);
  }
  const auto start = __int128_t{displacement} * peer.displacement_unit;
  if (start + span.begin.value() < 0 || start + span.end.value() > peer.size) {
    fail(ErrorCode::outside_window,
         "displacement {} puts the target at bytes {} to {}, but the window of rank {} has {}",
         displacement, start + span.begin.value(), start + span.end.value(), update_.rank,
         peer.size);
  }
  update_.target.base = displace(peer.base, Offset{peer.displacement_unit}.times(displacement));
}

void require_attached(const Update& update, const Regions& regions) {
  const auto address = [&](Offset offset) {
    return reinterpret_cast<std::uintptr_t>(displace(update.target.base, offset));
  };
  const auto is_attached = [&](Offset begin, Offset end) {
    return address(begin) < address(end) && regions.hold(address(begin), address(end));
  };
  const Footprint span = update.target.layout->footprint(update.target.count);
  if (is_attached(span.begin, span.end)) return;
  // The holes between the entries need not be.
  allfold::for_each_strip(*update.target.layout, update.target.count, [&](const Strip& strip) {
    const Offset length =
        extent_of(strip.element).times(strip.block_length - 1) + true_extent_of(strip.element);
    for (std::size_t block = 0; block < strip.blocks; ++block) {
      const Offset begin = strip.offset + Offset{strip.stride}.times(block);
      if (is_attached(begin, begin + length)) continue;
      fail(ErrorCode::outside_window, "rank {} has not attached the {} bytes at {:#x}", update.rank,
           length.value(), address(begin));
    }
  });
}

}  // namespace allfold::mpi::rma
