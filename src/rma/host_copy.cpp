#include "rma/host_copy.hpp"

#include <cstring>

#include "kernels/pack.hpp"
#include "memory/device/lane.hpp"

namespace allfold::mpi::rma {
namespace {

/// Gives `move` a lane, each stretch of the payload that fits it, and that part of the array.
template <class Move>
void through_a_lane(memory::Residence where, const Buffer& array, const Move& move) {
  memory::await_user_stream(nullptr, where);
  const auto lane = memory::Lane::lease(where.ordinal);
  const Layout& element = *array.layout;
  const Count step = memory::Lane::pinned_size / to_bytes(element.extent());
  for (Count done; done < array.count; done += step) {
    const Count count = std::min(step, array.count - done);
    move(*lane, PayloadRange{done * element.size(), count * element.size()},
         std::span{element.item(array.base, done), to_bytes(count * element.extent()).value()});
  }
}

}  // namespace

HostCopy::HostCopy(Element element, Count count)
    : layout_{Layout::of(element)}, count_{count}, memory_{to_bytes(count * extent_of(element))} {}

void HostCopy::read(const ConstBuffer& from) const {
  const memory::Residence where = memory::residence_of(from);
  if (!where.is_on_device()) return kernels::gather(from, Count{}, memory_.bytes());
  through_a_lane(where, buffer(),
                 [&](memory::Lane& lane, PayloadRange range, std::span<std::byte> part) {
                   lane.queue().read(from, range, memory::Flat::array, lane.pinned());
                   lane.queue().synchronize();
                   std::memcpy(part.data(), lane.pinned(), part.size());
                 });
}

void HostCopy::write(const Buffer& to) const {
  const memory::Residence where = memory::residence_of(to);
  if (!where.is_on_device()) return kernels::scatter(memory_.bytes(), to, Count{});
  through_a_lane(where, buffer(),
                 [&](memory::Lane& lane, PayloadRange range, std::span<std::byte> part) {
                   std::memcpy(lane.pinned(), part.data(), part.size());
                   lane.queue().write(lane.pinned(), memory::Flat::array, to, range);
                   lane.queue().synchronize();
                 });
}

}  // namespace allfold::mpi::rma
