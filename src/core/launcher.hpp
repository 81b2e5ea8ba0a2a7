#pragma once

#include "core/process.hpp"

namespace allfold {

struct Launcher {
  const char* name;
  const char* mark;  ///< A variable that it alone sets.
  const char* size;  ///< The variable with the number of processes.
  /// A rank has such a library loaded, and a script that only wraps the rank has not.
  const char* rank_library;
  const char* cause;
};

struct Launch {
  const Launcher* launcher = nullptr;
  int processes = 1;
};

/// Who started this process together with others, by that launcher's own account. It is nobody in a
/// program that one of the ranks has started for itself.
const Launch& this_launch();

/// A launcher that Allfold does not know still has to tell MPI where its process manager is.
bool has_launcher();

/// Whether the daemon that stands for `mpiexec` on a node is a launcher.
enum class Proxies : bool { do_not_count, count };

/// The nearest MPI launcher among this process's ancestors, or 0.
pid_t find_launcher(Proxies proxies);

}  // namespace allfold
