#pragma once

#include <pthread.h>

#include <csignal>
#include <memory>
#include <thread>

namespace allfold {

/// The program's signals are for its own threads.
template <class Work>
std::thread start_thread_without_signals(Work work) {
  sigset_t all;
  sigset_t former;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &former);
  const auto restore = [](const sigset_t* mask) { pthread_sigmask(SIG_SETMASK, mask, nullptr); };
  const std::unique_ptr<sigset_t, decltype(restore)> restorer{&former};
  return std::thread{std::move(work)};
}

}  // namespace allfold
