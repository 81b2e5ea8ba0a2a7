#include "engine/network/link.hpp"

#include <algorithm>
#include <bit>

#include "engine/agreement.hpp"
#include "schedule/table.hpp"

namespace allfold::engine {
namespace {

constinit Quota links_per_process{Link::cap};
constexpr std::size_t attempts_per_look = 256;

[[noreturn]] void refuse_other_call(int peer, const char* difference) {
  fail(ErrorCode::mismatch, "rank {} differs from this rank in the {}; ALLFOLD_CHECK=1 says more",
       peer, difference);
}

}  // namespace

std::unique_ptr<Link> Link::open(const Startup& startup, node::Waiter& waiter, bool obeys_cap) {
  Quota::Ticket ticket = links_per_process.take();
  if (obeys_cap && !all_agree(startup, ticket != nullptr)) return nullptr;
  std::unique_ptr<Link> link;
  const auto make = [&] {
    if (auto transport = startup.open_transport())
      link = std::make_unique<Link>(std::move(ticket), std::move(transport), waiter);
    return link != nullptr;
  };
  return succeeds_everywhere(startup, make) ? std::move(link) : nullptr;
}

// The scratch memory is reserved now, while the whole team can still do without. Only the pages
// that a call touches become resident.
Link::Link(Quota::Ticket ticket, std::unique_ptr<Transport> transport, node::Waiter& waiter)
    : ticket_{std::move(ticket)},
      transport_{std::move(transport)},
      waiter_{waiter},
      scratch_{schedule::scratch_budget},
      tag_mask_{static_cast<int>(
          std::bit_floor(static_cast<unsigned>(transport_->largest_tag()) + 1) - 1)} {}

std::optional<Link::Arrival> Link::test(int slot) {
  if (unmatched_count_ != 0) match_receives();
  const auto envelope = is_unmatched_[slot] ? std::nullopt : transport_->test(slot);
  if (!envelope) return std::nullopt;
  attempts_ = 0;
  is_expected_[slot] = false;
  if (receives_[slot].tag == Transport::any_tag &&
      (envelope->tag & ~(more_follows | is_short)) != tag_)
    require_own_stamp(envelope->tag, receives_[slot].peer);
  return Arrival{envelope->size, (envelope->tag & more_follows) == 0};
}

void Link::match_receives() {
  int kept = 0;
  for (const int slot : std::span{unmatched_}.first(unmatched_count_)) {
    const Receive& receive = receives_[slot];
    const bool must_wait = std::ranges::any_of(std::span{unmatched_}.first(kept), [&](int earlier) {
      return receives_[earlier].peer == receive.peer && receives_[earlier].tag == receive.tag;
    });
    if (must_wait || !transport_->try_receive(slot, receive.peer, receive.room, receive.tag)) {
      unmatched_[kept++] = slot;
    } else {
      is_unmatched_[slot] = false;
    }
  }
  unmatched_count_ = kept;
}

void Link::require_own_stamp(int tag, int peer) const {
  if ((tag & is_stream) != 0) refuse_other_call(peer, "options");
  if (const char* difference =
          Stamp::from_bits(tag_ >> flag_bits).difference_from(Stamp::from_bits(tag >> flag_bits))) {
    refuse_other_call(peer, difference);
  }
}

// A receive for one tag would wait for ever beside a message of another call.
void Link::look_for_other_calls() {
  for (int slot = 0; slot < Transport::slot_count; ++slot) {
    const Receive& receive = receives_[slot];
    const bool awaits_stream = is_unmatched_[slot] && receive.tag != Transport::any_tag;
    const auto tag =
        awaits_stream || is_expected_[slot] ? transport_->peek(receive.peer) : std::nullopt;
    if (!tag || *tag == Transport::reserved_tag) continue;
    // A peer sends all streams of a call before any message of the next.
    if (awaits_stream && (*tag & is_stream) == 0) refuse_other_call(receive.peer, "options");
    // If the expected message came before this one, it has been taken.
    if (!awaits_stream && !transport_->test(slot)) {
      require_own_stamp(*tag, receive.peer);
      refuse_other_call(receive.peer, "length");
    }
  }
}

void Link::give_way() {
  if (++attempts_ % attempts_per_look == 0) {
    if (const auto quitter = transport_->find_quitter()) refuse_quitter(quitter);
    look_for_other_calls();
    waiter_.look_around(-1, attempts_ == attempts_per_look);
  }
  if (waiter_.is_polled()) waiter_.hand_back(-1, 1);
}

void Link::refuse_quitter(std::optional<int> rank) {
  fail(ErrorCode::invalid_communicator,
       "the communicator is unusable: {} gave up in the middle of a collective",
       rank ? fmt::format("rank {}", *rank) : "this rank");
}

}  // namespace allfold::engine
