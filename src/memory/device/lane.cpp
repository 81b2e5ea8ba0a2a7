#include "memory/device/lane.hpp"

#include <algorithm>
#include <mutex>

namespace allfold::memory {
namespace {

struct LanePool {
  std::mutex mutex;
  std::array<std::unique_ptr<Lane>, Lane::most_idle> idle;  // The most recently used first.
};

LanePool& lane_pool() {
  // Never destroyed: the runtime may be gone by the time that destructors run.
  static auto* const pool = new LanePool;
  return *pool;
}

}  // namespace

Lane::Lease Lane::lease(int ordinal) {
  {
    const std::scoped_lock lock{lane_pool().mutex};
    for (std::unique_ptr<Lane>& lane : lane_pool().idle) {
      if (lane && lane->queue_.ordinal() == ordinal) return Lease{lane.release()};
    }
  }
  return Lease{new Lane{ordinal}};
}

void Lane::GiveBack::operator()(Lane* lane) const noexcept {
  lane->queue_.abandon();
  std::unique_ptr<Lane> displaced{lane};
  const std::scoped_lock lock{lane_pool().mutex};
  for (std::unique_ptr<Lane>& place : lane_pool().idle) {
    if (displaced) std::swap(displaced, place);
  }
}

void Lane::free_idle_lanes() {
  const std::scoped_lock lock{lane_pool().mutex};
  lane_pool().idle = {};
}

}  // namespace allfold::memory
