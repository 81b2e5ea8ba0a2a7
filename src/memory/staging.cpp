#include "memory/staging.hpp"

namespace allfold::memory {
namespace {

/// An op written in C may assign whole structs, padding and all, so staging has room for each
/// item's declared bounds as well as for its bytes.
Footprint room_for(const Layout& layout, Count count) {
  const Footprint bytes = layout.footprint(count);
  const Offset declared_end = layout.lower_bound() + count * layout.extent();
  const Footprint both{std::min(bytes.begin, layout.lower_bound()),
                       std::max(bytes.end, declared_end)};
  const bool bounds_are_near = both.size() - bytes.size() <= Bytes{1 << 20};
  return layout.extent() > Offset{} && bounds_are_near ? both : bytes;
}

}  // namespace

Staging::Staging(const Layout& layout, Count capacity) : whole_{nullptr, capacity, &layout} {
  const Footprint footprint = room_for(layout, capacity);
  // Members are aligned relative to the base address, so it is the base that must be aligned.
  const Bytes lead{static_cast<std::size_t>(footprint.begin.value()) % cache_line};
  storage_ = Allocation{lead + footprint.size()};
  whole_.base = displace(storage_.data(), to_offset(lead) - footprint.begin);
}

Count Staging::capacity_within(const Layout& layout, Bytes budget) {
  const Bytes step = to_bytes(std::max(layout.extent(), Offset{} - layout.extent()));
  return step.is_zero() ? Count{1} : std::max(Count{1}, budget / step);
}

Buffer Staging::first(Count count) const {
  if (count > capacity()) {
    fail(ErrorCode::invalid_count, "{} items do not fit in staging for {}", count.value(),
         capacity().value());
  }
  return {whole_.base, count, whole_.layout};
}

}  // namespace allfold::memory
