#include "rma/commons.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/divide.hpp"
#include "engine/shared_node.hpp"
#include "engine/topology.hpp"
#include "mpi/startup.hpp"

namespace allfold::mpi::rma {
namespace {

constexpr int most_places = 64;
/// These keep their inboxes' pages for the next window.
constexpr int warm_places = 4;

std::size_t page_size() {
  static const std::size_t size = sysconf(_SC_PAGESIZE);
  return size;
}

}  // namespace

std::shared_ptr<Commons> Commons::connect(MPI_Comm comm, bool knows_one_node) {
  const Ranks ranks{comm};
  std::shared_ptr<Commons> commons;
  allocate_everywhere(ranks,
                      [&] { commons = std::make_shared<Commons>(ranks.rank(), ranks.ranks()); });
  commons->is_one_node_ = std::ranges::max(find_nodes(ranks)) == 0 || knows_one_node;
  if (!commons->is_one_node_) return commons;
  const auto area = [&](int places) { return Bytes{page_size() + places * commons->stride()}; };
  commons->segment_ = reserve_within_node(ranks, area(most_places));
  commons->free_places_ = commons->segment_ ? ~std::uint64_t{0} : 1;
  if (!commons->segment_) commons->segment_ = share_within_node(ranks, area(1));
  return commons;
}

int Commons::take_place() {
  if (!segment_) return is_one_node_ ? -1 : 0;
  std::uint64_t free = free_places_;
  while (free != 0 && !free_places_.compare_exchange_weak(free, free & (free - 1))) {
  }
  return free != 0 ? std::countr_zero(free) : -1;
}

void Commons::clear_own_part(int place, bool has_inbox) const {
  std::memset(controls_at(place) + rank_ * stride(), 0, Control::size(ranks_).value());
  if (has_inbox) own_inbox(place).inbox.clear();
}

void Commons::give_back(int place, bool has_inbox) {
  if (!segment_) return;
  // A peer may still read the counters on the inbox's first page.
  if (has_inbox && place >= warm_places && own_inbox(place).inbox.written() > page_size()) {
    const std::size_t size = (sizeof(InboxArea) / page_size() - 1) * page_size();
    madvise(controls_at(place) + (rank_ + 1) * stride() - size, size, MADV_REMOVE);
  }
  free_places_ |= std::uint64_t{1} << place;
}

std::byte* Commons::controls_at(int place) const {
  return segment_.value().bytes().data() + ranks_ * (page_size() + place * stride());
}

std::size_t Commons::stride() const {
  return divide_up(Control::size(ranks_).value() + sizeof(InboxArea), page_size()) * page_size();
}

std::atomic<std::uint32_t>& Commons::bell_of(int rank) const {
  return *reinterpret_cast<std::atomic<std::uint32_t>*>(
      &segment_.value().bytes()[rank * page_size()]);
}

InboxArea& Commons::own_inbox(int place) const {
  return reinterpret_cast<InboxArea*>(controls_at(place) + (rank_ + 1) * stride())[-1];
}

}  // namespace allfold::mpi::rma
