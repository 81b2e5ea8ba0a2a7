#include "engine/shared_node.hpp"

#include <algorithm>
#include <vector>

#include "engine/agreement.hpp"
#include "node/short_fold.hpp"

namespace allfold::engine {
namespace {

using node::Segment;

constinit Quota segments_per_process{64};

struct Membership {
  int leader;
  int local_rank;
  int local_ranks;
};

/// Collective. Empty on all ranks or on none.
std::optional<Segment> share_segment(const Startup& startup, const Membership& place, Bytes area,
                                     Segment::Kind kind, bool is_backed = true) {
  const Bytes size = area.times(place.local_ranks);
  std::optional<Segment> segment;
  std::vector<Segment::Address> addresses;
  const auto create = [&] {
    addresses.resize(startup.ranks());
    if (place.local_rank == 0) segment = Segment::create(kind, size);
    return place.local_rank != 0 || segment.has_value();
  };
  const auto attach = [&] {
    if (place.local_rank != 0) segment = Segment::attach(addresses[place.leader], size);
    return segment && (!is_backed || segment->back(area.times(place.local_rank), area));
  };
  if (!succeeds_everywhere(startup, create)) return std::nullopt;
  const Segment::Address own = segment ? segment->address() : Segment::Address{};
  startup.allgather(std::as_bytes(std::span{&own, 1}), addresses.data());
  if (!succeeds_everywhere(startup, attach)) return std::nullopt;
  segment->seal();
  return segment;
}

std::optional<Segment> share_any_segment(const Startup& startup, const Membership& place,
                                         Bytes area) {
  auto segment = share_segment(startup, place, area, Segment::Kind::anonymous);
  return segment ? std::move(segment) : share_segment(startup, place, area, Segment::Kind::named);
}

/// Collective. The domains of the ranks on this one's node, or none if that has too few for a grid.
std::vector<node::Domains> gather_domains(const Startup& startup, std::span<const int> nodes,
                                          const Membership& place) {
  std::vector<node::Domains> all;
  const bool is_large = place.local_ranks >= node::grid_from;
  if (startup.ranks() < node::grid_from || all_agree(startup, !is_large) ||
      !succeeds_everywhere(startup, [&] { return all.resize(nodes.size()), true; })) {
    return {};
  }
  const node::Domains own = is_large ? startup.domains() : node::Domains{};
  startup.allgather(std::as_bytes(std::span{&own, 1}), all.data());
  std::size_t kept = 0;
  for (std::size_t rank = 0; is_large && rank < nodes.size(); ++rank) {
    if (nodes[rank] == nodes[place.leader]) all[kept++] = all[rank];
  }
  all.resize(kept);
  return all;
}

}  // namespace

std::unique_ptr<SharedNode> SharedNode::connect(const Startup& startup, std::span<const int> nodes,
                                                node::Waiter& waiter) {
  const int rank = startup.rank();
  Quota::Ticket ticket = segments_per_process.take();
  if (!all_agree(startup, ticket != nullptr)) return nullptr;
  const int own = nodes[rank];
  const Membership place{narrow<int>(std::ranges::find(nodes, own) - nodes.begin()),
                         narrow<int>(std::ranges::count(nodes.first(rank), own)),
                         narrow<int>(std::ranges::count(nodes, own))};
  const Bytes area = node::Channel::area_size(place.local_ranks);
  auto segment = share_any_segment(startup, place, area);
  if (!segment) return nullptr;
  // Among many ranks, mapping every ring would take longer than most jobs lose by the faults.
  place.local_ranks < node::tree_from ? segment->touch({}, area.times(place.local_ranks))
                                      : segment->touch(area.times(place.local_rank), area);
  const std::vector<node::Domains> domains = gather_domains(startup, nodes, place);
  std::unique_ptr<SharedNode> node;
  const auto make = [&] {
    node = std::make_unique<SharedNode>(std::move(ticket), std::move(*segment), place.local_rank,
                                        place.local_ranks, waiter);
    if (!domains.empty()) node->channel().set_grid({domains, place.local_rank});
    return true;
  };
  return succeeds_everywhere(startup, make) ? std::move(node) : nullptr;
}

std::optional<Segment> share_within_node(const Startup& startup, Bytes area) {
  return share_any_segment(startup, {0, startup.rank(), startup.ranks()}, area);
}

std::optional<Segment> reserve_within_node(const Startup& startup, Bytes area) {
  return share_segment(startup, {0, startup.rank(), startup.ranks()}, area,
                       Segment::Kind::anonymous, false);
}

SharedNode::SharedNode(Quota::Ticket ticket, Segment segment, int local_rank, int local_ranks,
                       node::Waiter& waiter)
    : ticket_{std::move(ticket)},
      segment_{std::move(segment)},
      channel_{segment_.bytes(), local_rank, local_ranks, waiter} {}

}  // namespace allfold::engine
