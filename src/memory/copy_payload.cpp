#include "memory/copy_payload.hpp"

#include "memory/allocation.hpp"

namespace allfold::memory {

void copy_payload(Payload& payload, const ConstBuffer& from, const Buffer& to,
                  std::span<std::byte> scratch) {
  constexpr Bytes piece{64 << 10};
  const Count units = payload.units_in(from);
  const Bytes unit = payload.unit_size();
  if (units.is_zero()) return;
  if (const std::byte* view = payload.view(from))
    return payload.decode({view, (units * unit).value()}, to, Count{});
  Allocation allocation;
  if (scratch.empty()) {
    allocation = Allocation{std::min(units * unit, std::max(unit, piece))};
    scratch = allocation.bytes();
  }
  const Count step = Bytes{scratch.size()} / unit;
  for (Count done; done < units; done += step) {
    const auto wire = scratch.first((std::min(step, units - done) * unit).value());
    payload.encode(from, done, wire);
    payload.decode(wire, to, done);
  }
}

}  // namespace allfold::memory
