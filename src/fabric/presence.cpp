#include "fabric/presence.hpp"

#include <cerrno>

#include "core/quiet_thread.hpp"

namespace allfold::fabric {

Presence::Presence(Sign& sign) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(&sign.held, &attributes);
  pthread_mutexattr_destroy(&attributes);

  std::promise<void> arrival;
  const std::future<void> has_arrived = arrival.get_future();
  holder_ = start_thread_without_signals(
      [&sign, arrival = std::move(arrival), farewell = farewell_.get_future()]() mutable {
        pthread_mutex_lock(&sign.held);
        arrival.set_value();
        farewell.wait();
        pthread_mutex_unlock(&sign.held);
      });
  has_arrived.wait();
}

Presence::~Presence() {
  farewell_.set_value();
  holder_.join();
}

bool Presence::has_ended(Sign& sign) {
  const int outcome = pthread_mutex_trylock(&sign.held);
  if (outcome == EBUSY) return false;
  if (outcome == EOWNERDEAD) pthread_mutex_consistent(&sign.held);
  pthread_mutex_unlock(&sign.held);
  return true;
}

}  // namespace allfold::fabric
