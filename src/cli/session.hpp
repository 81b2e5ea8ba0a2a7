#pragma once

namespace allfold::cli {

/// How many processes the launcher says it started, or 1 if there is no launcher.
int launched_processes();

/// Keeps MPI initialised. Throws if another MPI's launcher started this process.
class MpiSession {
 public:
  MpiSession();
  ~MpiSession();
  MpiSession(const MpiSession&) = delete;
  MpiSession& operator=(const MpiSession&) = delete;
};

}  // namespace allfold::cli
