#include "rma/control.hpp"

#include <algorithm>

namespace allfold::mpi::rma {

void Regions::add(std::uint64_t begin, std::uint64_t end, bool lies_on_device) {
  auto* entry = std::ranges::find_if(entries, [](const Entry& each) { return each.end == 0; });
  if (entry == entries.end()) return advance(unlisted);
  is_on_device[entry - entries.begin()] = lies_on_device;
  entry->begin = begin;
  entry->end = end;
  used = std::max<std::uint64_t>(used, entry - entries.begin() + 1);
}

void Regions::remove(std::uint64_t begin) {
  auto* entry = std::ranges::find_if(
      entries, [&](const Entry& each) { return each.end != 0 && each.begin == begin; });
  if (entry != entries.end()) {
    entry->end = 0;
  } else if (unlisted != 0) {
    --unlisted;
  }
}

bool Regions::hold(std::uint64_t begin, std::uint64_t end) const {
  // Regions that touch count as one.
  const std::span listed{entries.data(), std::min<std::size_t>(used, entries.size())};
  for (std::uint64_t before = ~begin; begin < end && begin != before;) {
    before = begin;
    for (const Entry& entry : listed) {
      if (const std::uint64_t last = entry.end; begin < last && entry.begin <= begin) begin = last;
    }
  }
  return begin >= end || unlisted != 0;
}

bool Regions::hold_on_device(std::uint64_t address) const {
  for (std::size_t index = 0; index < std::min<std::size_t>(used, entries.size()); ++index) {
    if (address < entries[index].end && entries[index].begin <= address) return is_on_device[index];
  }
  return false;
}

}  // namespace allfold::mpi::rma
