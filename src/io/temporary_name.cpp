#include "io/temporary_name.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <climits>
#include <csignal>
#include <random>

namespace allfold::io {
namespace {

/// A name that a signal handler can read on any thread.
struct NameSlot {
  std::atomic<bool> is_taken;
  std::atomic<bool> is_ready;
  std::array<char, PATH_MAX> path;
};

constinit std::array<NameSlot, 8> name_slots{};

void remove_names_and_die(int signal) {
  for (const NameSlot& slot : name_slots) {
    if (slot.is_ready) ::unlink(slot.path.data());
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

/// Leaves alone a signal that is ignored, as under nohup, or that an MPI library handles.
void catch_fatal_signals() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action{};
    if (::sigaction(signal, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) continue;
    action.sa_handler = remove_names_and_die;
    ::sigaction(signal, &action, nullptr);
  }
}

std::size_t take_slot(const std::string& path) {
  if (path.size() >= PATH_MAX) fail_to("create the file", ENAMETOOLONG);
  for (std::size_t index = 0; index < name_slots.size(); ++index) {
    NameSlot& slot = name_slots[index];
    if (slot.is_taken.exchange(true)) continue;
    std::copy_n(path.c_str(), path.size() + 1, slot.path.begin());
    slot.is_ready = true;
    return index;
  }
  fail_to("create the file", EMFILE);
}

std::string fresh_name() {
  std::random_device random;
  return fmt::format(".allfold-{:08x}{:08x}.tmp", random(), random());
}

}  // namespace

TemporaryName::TemporaryName(const std::filesystem::path& folder)
    : path_{folder / fresh_name()}, slot_{take_slot(path_)} {
  catch_fatal_signals();
  start_watcher();
}

// A launcher that is interrupted, or that sees one rank die, ends the others with SIGKILL. Only
// another process, outside the ranks' process groups, can clean up after that.
void TemporaryName::start_watcher() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return;
  const File watched{ends[0]};
  lifeline_ = File{ends[1]};

  const char* script = R"(trap '' INT TERM HUP; read -r line; command -p rm -f -- "$1")";
  const std::array<const char*, 6> words{"sh", "-c", script, "allfold", c_str(), nullptr};
  std::array<char*, 1> no_environment{};
  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawnattr_init(&attributes);
  ::posix_spawn_file_actions_adddup2(&actions, watched.descriptor(), STDIN_FILENO);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  if (::posix_spawn(&watcher_, "/bin/sh", &actions, &attributes,
                    const_cast<char* const*>(words.data()), no_environment.data()) != 0) {
    watcher_ = 0;  // The result is worth more than its cleanup.
  }
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
}

TemporaryName::~TemporaryName() {
  ::unlink(c_str());
  name_slots[slot_].is_ready = false;
  name_slots[slot_].is_taken = false;
  if (watcher_ == 0) return;
  ::kill(watcher_, SIGKILL);
  ::waitpid(watcher_, nullptr, 0);
}

}  // namespace allfold::io
